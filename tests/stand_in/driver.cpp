// A stand-in for libcuda.so.1, under the real PyCUDA. Kernels run through shim.hpp.
//
// It is stricter than a GPU. Only one thread may have the context. A stream does nothing until it is waited for.
// Memory starts as NaN and ends at a guard page. Copies must lie within one allocation, from pinned memory if queued.
//
// STAND_IN_KERNELS   the library of kernels      STAND_IN_SM, STAND_IN_NAME, STAND_IN_SHARES_MEMORY   the device
// STAND_IN_FAULT     once this file exists, the GPU faults      STAND_IN_HANG   while this file exists, it hangs

#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

struct Launch {
    int blocks, threads;
    const char* parameters;
    size_t size;
    bool (*on_device)(const void*);
};
struct CUfunc_st { const char* (*launch)(const Launch*); };
struct CUmod_st { std::string cubin; void* kernels; };
struct CUstream_st { std::vector<std::function<const char*()>> queued; };

namespace {

enum Kind { DEVICE = 1, PINNED = 2, MAPPED = DEVICE | PINNED };
struct Allocation { size_t size; int kind; };

constexpr size_t PAGE = 4096;
std::map<size_t, Allocation> allocations;
std::set<CUstream> streams;
std::atomic<int> owners;
thread_local int depth;
int retained;
const char* fault;
thread_local std::string message;
std::map<std::string, long> counts;

const char* setting(const char* name, const char* otherwise) { return getenv(name) ? getenv(name) : otherwise; }
bool exists(const char* name) { return !access(setting(name, ""), F_OK); }
int sm() { return atoi(setting("STAND_IN_SM", "87")); }

CUresult refuse(const char* why, CUresult code = CUDA_ERROR_INVALID_VALUE) {
    message = why;
    return code;
}

bool within(size_t address, size_t size, int kind) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return false;
    auto [start, found] = *--after;
    return (found.kind & kind) == kind && address + size <= start + found.size;
}

size_t allocate(size_t size, int kind) {
    size_t used = (size + 15) / 16 * 16, pages = (used + PAGE - 1) / PAGE * PAGE;
    char* first = (char*)mmap(nullptr, pages + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    mprotect(first, pages, PROT_READ | PROT_WRITE);
    memset(first, 0xff, pages);
    counts["allocations"]++, counts["live"]++;
    allocations[size_t(first + pages - used)] = {size, kind};
    return size_t(first + pages - used);
}

CUresult release(size_t address) {
    if (!allocations.count(address)) return refuse("freeing what was not allocated");
    size_t first = address / PAGE * PAGE, size = address - first + allocations[address].size;
    mmap((void*)first, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    allocations.erase(address), counts["live"]--;
    return CUDA_SUCCESS;
}

CUresult enqueue(CUstream stream, std::function<const char*()> work) {
    if (!streams.count(stream)) return refuse("not a stream of ours", CUDA_ERROR_INVALID_HANDLE);
    for (CUstream other : streams) counts["overlaps"] += other != stream && !other->queued.empty();
    stream->queued.push_back(work);
    return CUDA_SUCCESS;
}

CUresult copy(CUstream stream, void* to, const void* from, size_t size, size_t device, const void* host) {
    if (!within(device, size, DEVICE)) return refuse("a copy leaves its device allocation");
    if (!within(size_t(host), size, PINNED)) return refuse("a queued copy leaves pinned memory");
    return enqueue(stream, [=] { return memcpy(to, from, size), nullptr; });
}

}  // namespace

#define NEEDS_CONTEXT \
    if (!depth) return refuse("this thread does not have the context", CUDA_ERROR_INVALID_CONTEXT)
#define NEEDS_HEALTH \
    NEEDS_CONTEXT;   \
    if (fault) return refuse(fault, CUDA_ERROR_ILLEGAL_ADDRESS)
#define DONE(...) return __VA_ARGS__, CUDA_SUCCESS

extern "C" {

// For the tests, and for the stand-in TensorRT.
long stand_in_count(const char* name) { return counts[name]; }
bool stand_in_has_context() { return depth; }
bool stand_in_on_device(size_t address, size_t size) { return within(address, size, DEVICE); }
int stand_in_enqueue(CUstream stream, void (*work)()) { return enqueue(stream, [=] { return work(), nullptr; }); }

CUresult cuInit(unsigned) { return sm() ? CUDA_SUCCESS : refuse("no CUDA-capable device is detected", CUDA_ERROR_NO_DEVICE); }
// NVRTC 13 asks any driver that it finds for its cache.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuGetErrorString(CUresult, const char** text) { DONE(*text = message.c_str()); }
CUresult cuDriverGetVersion(int* version) { DONE(*version = sm() > 100 ? 13000 : 12060); }
CUresult cuDeviceGet(CUdevice* device, int) { DONE(*device = 0); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) { DONE(snprintf(name, size, "%s", setting("STAND_IN_NAME", "Stand-in"))); }
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) { DONE(*major = sm() / 10, *minor = sm() % 10); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
    if (which != CU_DEVICE_ATTRIBUTE_INTEGRATED) return refuse("an attribute that the stand-in lacks");
    DONE(*value = atoi(setting("STAND_IN_SHARES_MEMORY", "1")));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { DONE(retained++, *context = (CUcontext)&retained); }
CUresult cuCtxPushCurrent(CUcontext) {
    if (!depth && owners++) return owners--, refuse("another thread has the context", CUDA_ERROR_INVALID_CONTEXT);
    DONE(depth++);
}
CUresult cuCtxPopCurrent(CUcontext*) { NEEDS_CONTEXT; DONE(owners -= !--depth); }
CUresult cuCtxDetach(CUcontext) { return fault = --retained ? fault : nullptr, cuCtxPopCurrent(nullptr); }

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) { NEEDS_HEALTH; DONE(*address = allocate(size, DEVICE)); }
CUresult cuMemFree(CUdeviceptr address) { NEEDS_CONTEXT; return release(address); }
CUresult cuMemFreeHost(void* address) { NEEDS_CONTEXT; return release(size_t(address)); }
CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) {
    NEEDS_HEALTH;
    DONE(*address = (void*)allocate(size, flags & CU_MEMHOSTALLOC_DEVICEMAP ? MAPPED : PINNED));
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned) {
    NEEDS_HEALTH;
    if (!within(size_t(host), 1, MAPPED)) return refuse("this memory is not mapped");
    DONE(*address = size_t(host));
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
    NEEDS_HEALTH;
    if (!within(to, size, DEVICE)) return refuse("a copy leaves its device allocation");
    DONE(memcpy((void*)to, from, size));
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
    NEEDS_HEALTH;
    counts["bytes to device"] += size;
    return copy(stream, (void*)to, from, size, to, from);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
    NEEDS_HEALTH;
    counts["bytes to host"] += size;
    return copy(stream, to, (void*)from, size, from, to);
}

CUresult cuStreamCreate(CUstream* stream, unsigned) { NEEDS_HEALTH; DONE(streams.insert(*stream = new CUstream_st), counts["live"]++); }
CUresult cuStreamDestroy(CUstream stream) { NEEDS_CONTEXT; DONE(streams.erase(stream), counts["live"]--); }
CUresult cuStreamSynchronize(CUstream stream) {
    NEEDS_HEALTH;
    while (exists("STAND_IN_HANG")) usleep(10000);
    if (exists("STAND_IN_FAULT")) fault = "an illegal memory access was encountered";
    for (auto& work : stream->queued) fault = fault ? fault : work();
    stream->queued.clear();
    NEEDS_HEALTH;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
    NEEDS_HEALTH;
    auto header = (const Elf64_Ehdr*)image;
    // CUDA 13 moved the architecture up a byte.
    int built_for = header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
    if (memcmp(image, ELFMAG, SELFMAG) || header->e_machine != EM_CUDA || built_for != sm())
        return refuse("no kernel image is available for execution on the device", CUDA_ERROR_NO_BINARY_FOR_GPU);
    void* kernels = dlopen(setting("STAND_IN_KERNELS", ""), RTLD_NOW);
    DONE(*module = new CUmod_st{std::string((const char*)image, header->e_shoff), kernels}, counts["live"]++);
}
CUresult cuModuleUnload(CUmodule) { NEEDS_CONTEXT; DONE(counts["live"]--); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    NEEDS_HEALTH;
    void* found = dlsym(module->kernels, (std::string("launch_") + name).c_str());
    if (!found || module->cubin.find(std::string(".text.") + name + '\0') == std::string::npos)
        return refuse("named symbol not found", CUDA_ERROR_NOT_FOUND);
    DONE(*function = new CUfunc_st{(decltype(CUfunc_st::launch))found});
}
CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { NEEDS_HEALTH; return CUDA_SUCCESS; }
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned rows, unsigned layers, unsigned threads,
                        unsigned height, unsigned thickness, unsigned, CUstream stream, void**, void** extra) {
    NEEDS_HEALTH;
    if (!blocks || rows * layers * height * thickness != 1) return refuse("a grid that is empty, or not a line");
    std::string parameters((const char*)extra[1], *(size_t*)extra[3]);
    return enqueue(stream, [=] {
        auto on_device = [](const void* address) { return within(size_t(address), 1, DEVICE); };
        Launch how{int(blocks), int(threads), parameters.data(), parameters.size(), on_device};
        return function->launch(&how);
    });
}

}
