// Preloaded into a real chirpd, this causes a fault for as long as a file of its name lies in
// CHIRPD_FAULT_FOLDER:
//
//   hung-disk  Syncing and renaming wait.
//   gpu-trap   A kernel traps in the daemon's CUDA context, which leaves a sticky error.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

bool is_asked_for(const char* fault) {
  const char* folder = std::getenv("CHIRPD_FAULT_FOLDER");
  return folder != nullptr && ::access((std::string(folder) + '/' + fault).c_str(), F_OK) == 0;
}

void wait_for_disk() {
  while (is_asked_for("hung-disk")) ::usleep(10'000);
}

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* const function = ::dlsym(::dlopen("libcuda.so.1", RTLD_NOW), name);
  if (function == nullptr || reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) != 0) {
    std::abort();
  }
}

void trap_when_asked() {
  while (!is_asked_for("gpu-trap")) ::usleep(10'000);
  void* context = nullptr;
  void* module = nullptr;
  void* kernel = nullptr;
  void* const none = nullptr;
  call_driver("cuDevicePrimaryCtxRetain", &context, 0);
  call_driver("cuCtxSetCurrent", context);
  call_driver("cuModuleLoadData", &module,
              ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry fail() { trap; }\n");
  call_driver("cuModuleGetFunction", &kernel, module, "fail");
  call_driver("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, none, none, none);
}

/// The daemon reads its signals from a descriptor, so no thread may take them.
[[gnu::constructor]] void start_trapper() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(trap_when_asked).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

// These take the C library's names through labels, since its own declarations differ by version.
int slow_fsync(int fd) asm("fsync");
int slow_fdatasync(int fd) asm("fdatasync");
int slow_rename(const char* from, const char* to) asm("rename");

int slow_fsync(int fd) {
  wait_for_disk();
  return static_cast<int>(::syscall(SYS_fsync, fd));
}

int slow_fdatasync(int fd) { return slow_fsync(fd); }

int slow_rename(const char* from, const char* to) {
  wait_for_disk();
  return reinterpret_cast<decltype(&slow_rename)>(::dlsym(RTLD_NEXT, "rename"))(from, to);
}
