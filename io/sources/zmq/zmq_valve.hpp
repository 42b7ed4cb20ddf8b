#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <zmq.hpp>

namespace chirpd::io {

/// A ZeroMQ context whose one I/O thread can be paused, which holds its senders back through the
/// kernel's socket buffers.
///
/// It stands in for the high-water mark, which fails a receiver of samples in three ways. It counts
/// messages, so no one value suits both 300 bytes and 64 MiB. Changed on a live connection, it can
/// stop that connection for good. And when an ipc sender closes while the mark is reached, libzmq
/// throws away what is still in the kernel's buffer.
///
/// A message's deallocation function runs on the I/O thread once that has sent it. close() sends
/// one over a private connection, and its function waits for open().
class ZmqValve {
 public:
  ZmqValve();
  ~ZmqValve() { set(false); }

  /// Its sockets must be closed before the valve is destroyed.
  [[nodiscard]] zmq::context_t& context() { return context_; }

  /// Takes hold a moment later. What has been queued can still be received.
  void close();

  /// Must come before any wait for one of the context's sockets.
  void open();

 private:
  /// False if it was so already.
  bool set(bool closed);

  /// A zmq_free_fn. A token that could not be sent is freed by the owner, who must not wait.
  static void pass(void* data, void* self);

  // These outlive the context, whose threads may free a last token.
  std::mutex mutex_;
  std::condition_variable opened_;
  bool closed_ = false;
  std::thread::id owner_;
  char token_ = 0;

  zmq::context_t context_{1};
  zmq::socket_t inlet_{context_, zmq::socket_type::push};
  zmq::socket_t outlet_{context_, zmq::socket_type::pull};
};

}  // namespace chirpd::io
