// libzmq is not built with ThreadSanitizer, which therefore cannot see the lock-free queues that
// pass messages between its threads, and would take every message for a race. So it would a
// sender's key, which libzmq allocates through this program's own copy of std::string.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the runtime looks for this name.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libzmq.so.5\n"
         "race:ZapHandler::still_allows\n";
}
