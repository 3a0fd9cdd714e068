// What worker processes need, and Python's own library lacks. headrace._workers has the rest.
#include <malloc.h>
#include <nanobind/ndarray.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <memory>
#include <system_error>
#include <thread>

#include "core/errors.h"
#include "core/system/process.h"
#include "python/bindings/bindings.h"

namespace headrace::python {
namespace {

using namespace internal;

[[noreturn]] void fail_to_share(std::size_t size, int error) {
  fail(Code::kResourceExhausted, "cannot get ", size,
       " bytes of shared memory: ", std::generic_category().message(error));
}

// A descriptor for the caller to close. Some builds of Python have no os.memfd_create.
int anonymous_file(std::size_t size) {
  const int file = memfd_create("headrace", MFD_CLOEXEC);
  if (file < 0) fail_to_share(size, errno);
  if (ftruncate(file, static_cast<off_t>(size)) == 0) return file;
  const int error = errno;
  close(file);
  fail_to_share(size, error);
}

// A writable view of a whole file, which other processes may have too.
class SharedMapping {
 public:
  SharedMapping(int file, std::size_t size)
      : size_(size), data_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) {
    if (data_ == MAP_FAILED) fail_to_share(size, errno);
  }
  SharedMapping(const SharedMapping&) = delete;
  SharedMapping& operator=(const SharedMapping&) = delete;
  ~SharedMapping() { munmap(data_, size_); }

  void* data() const { return data_; }

 private:
  std::size_t size_;
  void* data_;
};

// Python's mmap keeps a descriptor for each mapping, and a loop that held many batches would run
// out of them.
nb::ndarray<nb::numpy, std::uint8_t> map_shared(int file, std::size_t size) {
  auto mapping = std::make_unique<SharedMapping>(file, size);
  const nb::capsule owner(mapping.get(),
                          [](void* held) noexcept { delete static_cast<SharedMapping*>(held); });
  return {mapping.release()->data(), {size}, owner};
}

// Ends this process `grace` seconds after the other end of `socket` has closed, whatever holds the
// GIL. The kernel's own signal for this would come when the parent's thread ended, not its process.
void exit_after_hangup(int socket, double grace) {
  std::thread([socket, grace] {
    become_library_thread("hr-watchdog");
    pollfd watched{.fd = socket, .events = POLLRDHUP, .revents = 0};
    while (poll(&watched, 1, -1) < 0 && errno == EINTR) {
    }
    std::this_thread::sleep_for(std::chrono::duration<double>(grace));
    _exit(1);
  }).detach();
}

// By default, malloc gives each batch's samples back to the kernel, and faults in the next ones.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 32 << 20);   // NOLINT(concurrency-mt-unsafe)
  mallopt(M_TRIM_THRESHOLD, 256 << 20);  // NOLINT(concurrency-mt-unsafe)
#endif
}

}  // namespace

void bind_workers(nb::module_& module) {
  module.def("anonymous_file", &anonymous_file);
  module.def("map_shared", &map_shared);
  module.def("exit_after_hangup", &exit_after_hangup);
  module.def("keep_freed_memory", &keep_freed_memory);
  module.def("usable_cores", [] { return allowance().cores; });
}

}  // namespace headrace::python
