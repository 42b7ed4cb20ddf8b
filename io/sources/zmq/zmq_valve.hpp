#pragma once

#include <memory>

namespace zmq {
class context_t;
}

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
  ZmqValve(const ZmqValve&) = delete;
  ZmqValve& operator=(const ZmqValve&) = delete;
  ~ZmqValve();

  /// Its sockets must be closed before the valve is destroyed.
  [[nodiscard]] zmq::context_t& context();

  /// Takes hold a moment later. What has been queued can still be received.
  void close();

  /// Must come before any wait for one of the context's sockets.
  void open();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chirpd::io
