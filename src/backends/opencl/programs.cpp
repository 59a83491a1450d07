#include "backends/opencl/programs.h"

#include <mutex>
#include <set>

#include "backends/opencl/templates.h"
#include "core/arithmetic.h"
#include "core/cpus.h"
#include "core/thread_pool.h"

namespace ulna::opencl {
namespace {

constexpr const char* build_options = "-cl-std=CL1.2 -w";
constexpr std::size_t kernels_per_program = 6;

/// Kernels joined into one text.
struct Batch {
  std::string source{template_text("prelude")};
  std::vector<std::string> entries;

  /// Gives the kernel's functions names of their own, and ends its macros with it.
  void add(std::string_view kernel) {
    std::set<std::string_view> macros;
    for (const auto part : kernel | std::views::split('\n')) {
      std::string_view line(part.begin(), part.end());
      if (line.starts_with("#define ")) {
        line.remove_prefix(line.find(' ') + 1);
        macros.insert(line.substr(0, line.find_first_of("( ")));
      } else if (line.starts_with("INLINE ") || line.starts_with("KERNEL ")) {
        std::string_view name = line.substr(0, line.find("(PARAMETERS"));
        if (name.size() == line.size()) name = line.substr(0, line.find('('));
        name.remove_prefix(name.rfind(' ') + 1);
        if (!macros.insert(name).second) continue;
        source += text("#define {} {}_{}\n", name, name, entries.size());
        if (line.starts_with("KERNEL ")) entry_ = text("{}_{}", name, entries.size());
      }
    }
    source += kernel;
    for (const std::string_view macro : macros) source += text("#undef {}\n", macro);
    entries.push_back(entry_);
  }

 private:
  std::string entry_;
};

Owned<cl_program> compile(const Queue& queue, const std::string& source) {
  const char* characters = source.c_str();
  Owned<cl_program> program =
      create("make a program", cl().CreateProgramWithSource, queue.context(), 1, &characters, nullptr);
  const cl_int status =
      cl().BuildProgram(program.get(), 1, &queue.device().id, build_options, nullptr, nullptr);
  if (status == CL_SUCCESS) return program;
  constexpr std::size_t most_characters = 600;
  const auto log =
      query<std::string>(cl().GetProgramBuildInfo, program.get(), queue.device().id, CL_PROGRAM_BUILD_LOG);
  fail(ErrorKind::device, "the driver failed to build a kernel (OpenCL error {}): {}", status,
       log.substr(0, most_characters));
}

/// Null if the driver no longer takes the binary.
Owned<cl_program> load(const Queue& queue, std::span<const std::byte> binary) {
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const cl_device_id* id = &queue.device().id;
  Owned<cl_program> program(
      cl().CreateProgramWithBinary(queue.context(), 1, id, &size, &bytes, nullptr, nullptr));
  if (program && cl().BuildProgram(program.get(), 1, id, build_options, nullptr, nullptr) != CL_SUCCESS)
    return nullptr;
  return program;
}

/// Empty if the driver gives none.
std::vector<std::byte> binary_of(cl_program program, cl_device_id id) {
  // A caller's context may have several devices, and the answers list them all.
  const auto count = query<cl_uint>(cl().GetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
  std::vector<cl_device_id> ids(count);
  std::vector<std::size_t> sizes(count);
  const auto ask = [&](cl_program_info what, auto& list) {
    return cl().GetProgramInfo(program, what, std::span(list).size_bytes(), static_cast<void*>(list.data()),
                               nullptr) == CL_SUCCESS;
  };
  if (!ask(CL_PROGRAM_DEVICES, ids) || !ask(CL_PROGRAM_BINARY_SIZES, sizes)) return {};
  const std::size_t own = std::ranges::find(ids, id) - ids.begin();
  std::vector<std::byte> binary(sizes.at(own));
  std::vector<std::byte*> targets(count);
  targets[own] = binary.data();
  return ask(CL_PROGRAM_BINARIES, targets) ? binary : std::vector<std::byte>();
}

}  // namespace

std::string_view template_text(std::string_view name) {
  return std::ranges::find(embedded_files, name, &std::pair<std::string_view, std::string_view>::first)
      ->second;
}

Owned<cl_kernel> Built::instantiate() const {
  return create("make a kernel", cl().CreateKernel, program.get(), entry.c_str());
}

std::vector<Built> Programs::build(std::span<const std::string_view> sources, bool keep,
                                   Counts& counts) const {
  std::vector<Batch> batches(divide_up(sources.size(), kernels_per_program));
  for (std::size_t i = 0; i < sources.size(); ++i) batches[i / kernels_per_program].add(sources[i]);

  std::vector<Built> built(sources.size());
  std::mutex mutex;
  std::exception_ptr failure;
  std::optional<compiler::DiskCache> disk = keep ? disk_ : std::nullopt;
  const auto build_batch = [&](std::size_t index) {
    const Batch& batch = batches[index];
    compiler::CacheKey key;
    key.add(queue_->device().identity).add(batch.source);
    const std::optional<SharedBytes> stored = disk ? disk->find(key) : std::nullopt;
    Owned<cl_program> program = stored ? load(*queue_, stored->bytes) : nullptr;
    const bool is_new = program == nullptr;
    if (is_new) program = compile(*queue_, batch.source);
    const std::vector<std::byte> binary =
        is_new && disk ? binary_of(program.get(), queue_->device().id) : std::vector<std::byte>();

    const std::scoped_lock lock(mutex);
    (is_new ? counts.compiled : counts.loaded) += batch.entries.size();
    if (!binary.empty()) disk->store(key, binary);
    const std::shared_ptr shared = std::shared_ptr<std::remove_pointer_t<cl_program>>(std::move(program));
    for (std::size_t i = 0; i < batch.entries.size(); ++i)
      built[index * kernels_per_program + i] = {shared, batch.entries[i]};
  };
  parallel_for(std::ssize(batches), own_cpus().usable, [&](std::int64_t index, int) {
    try {
      build_batch(index);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failure = std::current_exception();
    }
  });
  if (failure && keep) std::rethrow_exception(failure);
  return built;
}

std::vector<Built> Programs::get(std::span<const std::string_view> sources) {
  std::vector<std::string_view> missing;
  std::set<std::string_view> seen;
  for (const std::string_view source : sources) {
    if (!known_.contains(std::string(source)) && seen.insert(source).second) missing.push_back(source);
  }
  const std::vector<Built> built = build(missing, true, counts_);
  for (std::size_t i = 0; i < missing.size(); ++i) known_.emplace(missing[i], built[i]);
  std::vector<Built> all;
  for (const std::string_view source : sources) all.push_back(known_.at(std::string(source)));
  return all;
}

std::vector<Built> Programs::try_once(std::span<const std::string_view> sources) const {
  Counts ignored;
  return build(sources, false, ignored);
}

}  // namespace ulna::opencl
