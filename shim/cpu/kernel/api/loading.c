/* Modules and libraries that the program loads itself. With one device, the two are the same thing. */
#include "cpu/kernel/api/module.h"

#include "binary/elf_format.h"
#include "cpu/kernel/unpack.h"
#include "os/files.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN_SIZE SIZE_MAX

struct image {
    const char *bytes; /* one from a file is followed by a NUL */
    size_t size;
    struct module *module;
};

struct options {
    unsigned count;
    const CUjit_option *names;
    void **values;
};

static void read_image(void *context) {
    const struct image *image = context;
    struct module *module = image->module;
    struct fatbin_range entries = {0}, file = {(const unsigned char *)image->bytes, image->size};
    size_t length = strnlen(image->bytes, MAX_PTX_BYTES + 1);
    bool in_memory = image->size == UNKNOWN_SIZE, may_be_binary = length >= 4;
    if (may_be_binary && memcmp(image->bytes, ELFMAG, SELFMAG) == 0)
        give_up(PROBLEM_NO_PTX, "it is machine code, without PTX; load what nvcc -ptx or nvrtcGetPTX gives");
    if (may_be_binary && in_memory && fatbin_is_wrapper(image->bytes)) {
        module->wrapper = image->bytes;
    } else if (may_be_binary && (in_memory ? fatbin_open_container(image->bytes, &entries)
                                           : fatbin_next_container(&file, &entries) == FATBIN_FOUND)) {
        module_add_container(module, entries);
        if (!module->ptx.unit_count)
            give_up_without_ptx(entries);
    } else if (length > MAX_PTX_BYTES) {
        give_up(PROBLEM_UNSUPPORTED, "it is larger than %d MiB", MAX_PTX_BYTES >> 20);
    } else {
        ptx_add_text(&module->ptx, pool_string(&module->ptx.pool, image->bytes, length));
    }
    module->indexed = !module->wrapper;
    module_open(module);
    module->wrapper = NULL; /* the program may free its image now */
    module->without_ptx = (struct fatbin_range){0};
    for (size_t i = 0; i < module->ptx.symbol_count; i++) {
        struct symbol *symbol = module->ptx.symbols[i];
        if (symbol->kind == SYMBOL_KERNEL && ptx_is_chosen(&module->ptx, symbol))
            symbol->owner = module_add_kernel(module, symbol->name);
    }
}

static void write_log(struct options options, CUjit_option buffer_option, CUjit_option size_option,
                      const char *text) {
    char *buffer = NULL;
    void **size = NULL;
    for (unsigned i = 0; i < options.count; i++) {
        buffer = options.names[i] == buffer_option ? options.values[i] : buffer;
        size = options.names[i] == size_option ? &options.values[i] : size;
    }
    if (buffer && size && (unsigned)(uintptr_t)*size) {
        snprintf(buffer, (unsigned)(uintptr_t)*size, "%s", text);
        *size = (void *)(uintptr_t)strlen(buffer);
    }
}

static cudaError_t load(void *result, struct image image, struct options options) {
    if (!result || !image.bytes || (options.count && (!options.names || !options.values)))
        return cudaErrorInvalidValue;
    if (!(image.module = module_create(NULL)))
        return cudaErrorMemoryAllocation;
    struct problem problem = {0};
    bool loaded = attempt(read_image, &image, &problem);
    write_log(options, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    write_log(options, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, problem.text);
    if (loaded) {
        *(struct module **)result = image.module;
        return cudaSuccess;
    }
    module_close(image.module);
    cudaError_t error = report_problem(&problem, "a module that the program loads");
    return error == cudaErrorInvalidPtx && !strstr(image.bytes, ".version") ? cudaErrorInvalidKernelImage
                                                                            : error;
}

static cudaError_t load_file(void *result, const char *path, struct options options) {
    if (!path)
        return cudaErrorInvalidValue;
    struct file file;
    if (os_open(path, &file) != 0)
        return os_exists(path) ? cudaErrorInvalidKernelImage : cudaErrorFileNotFound;
    size_t size = file.info.size;
    char *bytes = NULL;
    cudaError_t error = cudaErrorInvalidKernelImage;
    if (size <= 4ull * MAX_PTX_BYTES && !(bytes = calloc(size + 1, 1)))
        error = cudaErrorMemoryAllocation;
    else if (bytes && os_read_at(&file, 0, bytes, size))
        error = load(result, (struct image){.bytes = bytes, .size = size}, options);
    os_close(&file);
    free(bytes);
    return error;
}

static cudaError_t unload(const void *handle) {
    return module_close(handle) ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

struct query {
    enum { FIND_KERNEL, FIND_VARIABLE, FIND_MANAGED, LIST_KERNELS } kind;
    const char *name;
    void *result;  /* a pointer, or `*count` of them */
    size_t *bytes; /* of a variable */
    unsigned *count;
    struct module *module;
    cudaError_t error;
};

static void list_kernels(struct query *query) {
    unsigned total = 0;
    for (struct kernel *kernel = query->module->kernels; kernel; kernel = kernel->next)
        total++;
    unsigned index = total;
    for (struct kernel *kernel = query->module->kernels; kernel && query->result; kernel = kernel->next)
        if (--index < *query->count)
            ((struct kernel **)query->result)[index] = kernel;
    *query->count = total;
}

static void answer(void *context) {
    struct query *query = context;
    module_open(query->module);
    if (query->kind == LIST_KERNELS) {
        list_kernels(query);
        return;
    }
    struct symbol *symbol = ptx_find(&query->module->ptx, 0, query->name, strlen(query->name));
    if (!symbol || (query->kind == FIND_KERNEL && symbol->kind != SYMBOL_KERNEL) ||
        (query->kind == FIND_MANAGED && !symbol->managed))
        query->error = cudaErrorSymbolNotFound;
    else if (query->kind == FIND_VARIABLE && !symbol_is_device_variable(symbol))
        query->error = cudaErrorInvalidValue;
    if (!symbol || query->error)
        return;
    if (query->kind == FIND_KERNEL && !symbol->owner)
        symbol->owner = module_add_kernel(query->module, symbol->name);
    if (query->result)
        memcpy(query->result, query->kind == FIND_KERNEL ? (void *)&symbol->owner : &symbol->address,
               sizeof(void *));
    if (query->bytes)
        *query->bytes = symbol->bytes;
}

static cudaError_t ask(const void *handle, struct query query) {
    if (query.kind == LIST_KERNELS ? !query.count : !query.name || (!query.result && !query.bytes))
        return cudaErrorInvalidValue;
    if (!(query.module = registry_find(HANDLE_MODULE, handle)))
        return cudaErrorInvalidResourceHandle;
    cudaError_t error = module_attempt(query.module, answer, &query, query.name);
    module_release(query.module);
    return error ? error : query.error;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions, CUjit_option *options,
                            void **optionValues) {
    CUresult result = driver_begin();
    return result ? result
                  : driver_result(load(module, (struct image){image, UNKNOWN_SIZE, NULL},
                                       (struct options){numOptions, options, optionValues}));
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *fatCubin) {
    return cuModuleLoadData(module, fatCubin);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname) {
    CUresult result = driver_begin();
    return result ? result : driver_result(load_file(module, fname, (struct options){0}));
}

CUresult cuModuleUnload(CUmodule hmod) {
    return driver_result(unload(hmod));
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode) {
    if (!mode)
        return CUDA_ERROR_INVALID_VALUE;
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    return driver_result(ask(hmod, (struct query){FIND_KERNEL, name, .result = hfunc}));
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name) {
    return driver_result(ask(hmod, (struct query){FIND_VARIABLE, name, dptr, .bytes = bytes}));
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule mod) {
    return driver_result(ask(mod, (struct query){LIST_KERNELS, .count = count}));
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned numFunctions, CUmodule mod) {
    return driver_result(ask(
        mod, (struct query){LIST_KERNELS, .result = functions, .count = functions ? &numFunctions : NULL}));
}

/* A library's own options only promise what its image will outlive. */
CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned numJitOptions, CUlibraryOption *libraryOptions,
                           void **libraryOptionValues, unsigned numLibraryOptions) {
    (void)libraryOptions, (void)libraryOptionValues, (void)numLibraryOptions;
    return driver_result(load(library, (struct image){code, UNKNOWN_SIZE, NULL},
                              (struct options){numJitOptions, jitOptions, jitOptionsValues}));
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *fileName, CUjit_option *jitOptions,
                               void **jitOptionsValues, unsigned numJitOptions,
                               CUlibraryOption *libraryOptions, void **libraryOptionValues,
                               unsigned numLibraryOptions) {
    (void)libraryOptions, (void)libraryOptionValues, (void)numLibraryOptions;
    return driver_result(
        load_file(library, fileName, (struct options){numJitOptions, jitOptions, jitOptionsValues}));
}

CUresult cuLibraryUnload(CUlibrary library) {
    return cuModuleUnload((CUmodule)library);
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name) {
    return cuModuleGetFunction((CUfunction *)pKernel, (CUmodule)library, name);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUlibrary library, const char *name) {
    return cuModuleGetGlobal(dptr, bytes, (CUmodule)library, name);
}

CUresult cuLibraryGetManaged(CUdeviceptr *dptr, size_t *bytes, CUlibrary library, const char *name) {
    return driver_result(ask(library, (struct query){FIND_MANAGED, name, dptr, .bytes = bytes}));
}

CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary lib) {
    return cuModuleGetFunctionCount(count, (CUmodule)lib);
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned numKernels, CUlibrary lib) {
    return cuModuleEnumerateFunctions((CUfunction *)kernels, numKernels, (CUmodule)lib);
}

CUresult cuLibraryGetModule(CUmodule *pMod, CUlibrary library) {
    CUresult result = pMod ? cuLibraryGetKernelCount(&(unsigned){0}, library) : CUDA_ERROR_INVALID_VALUE;
    if (!result)
        *pMod = (CUmodule)library;
    return result;
}

/* The runtime's forms of the same. Its codes and options have the driver's numbers. */
static cudaError_t from_driver(CUresult result) {
    return runtime_result((cudaError_t)result);
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code, enum cudaJitOption *jitOptions,
                                void **jitOptionsValues, unsigned numJitOptions,
                                enum cudaLibraryOption *libraryOptions, void **libraryOptionValues,
                                unsigned numLibraryOptions) {
    return from_driver(cuLibraryLoadData(library, code, (CUjit_option *)jitOptions, jitOptionsValues,
                                         numJitOptions, (CUlibraryOption *)libraryOptions,
                                         libraryOptionValues, numLibraryOptions));
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t *library, const char *fileName,
                                    enum cudaJitOption *jitOptions, void **jitOptionsValues,
                                    unsigned numJitOptions, enum cudaLibraryOption *libraryOptions,
                                    void **libraryOptionValues, unsigned numLibraryOptions) {
    return from_driver(cuLibraryLoadFromFile(library, fileName, (CUjit_option *)jitOptions, jitOptionsValues,
                                             numJitOptions, (CUlibraryOption *)libraryOptions,
                                             libraryOptionValues, numLibraryOptions));
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
    return from_driver(cuLibraryUnload(library));
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *pKernel, cudaLibrary_t library, const char *name) {
    return from_driver(cuLibraryGetKernel(pKernel, library, name));
}

cudaError_t cudaLibraryGetGlobal(void **dptr, size_t *bytes, cudaLibrary_t library, const char *name) {
    return from_driver(cuLibraryGetGlobal((CUdeviceptr *)dptr, bytes, library, name));
}

cudaError_t cudaLibraryGetManaged(void **dptr, size_t *bytes, cudaLibrary_t library, const char *name) {
    return from_driver(cuLibraryGetManaged((CUdeviceptr *)dptr, bytes, library, name));
}

cudaError_t cudaLibraryGetKernelCount(unsigned *count, cudaLibrary_t lib) {
    return from_driver(cuLibraryGetKernelCount(count, lib));
}

cudaError_t cudaLibraryEnumerateKernels(cudaKernel_t *kernels, unsigned numKernels, cudaLibrary_t lib) {
    return from_driver(cuLibraryEnumerateKernels(kernels, numKernels, lib));
}
