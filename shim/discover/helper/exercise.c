/* What each library is asked in a trial. A function that it lacks is simply not asked. */
#include "binary/image.h"
#include "binary/library_name.h"
#include "discover/helper/helper.h"
#include "os/files.h"
#include "os/isolation.h"
#include "os/modules.h"

#include <string.h>

static struct arena arena;

static void *step(void *library, const char *name) {
    void *function = os_symbol(library, name);
    if (function)
        begin_step(name);
    return function;
}

static bool succeeded(int status) {
    if (status)
        answer("status", "%d", status);
    return status == 0;
}

static void answer_version(const char *key, struct version version) {
    if (version.parts)
        answer(key, "%s", version_string(&arena, version));
}

static bool ask_properties(void *library, const char *name) {
    int (*get)(int, int *) = step(library, name);
    struct version version = {.parts = 3};
    if (!get)
        return true;
    if (!succeeded(get(0, &version.major)) || !succeeded(get(1, &version.minor)) ||
        !succeeded(get(2, &version.patch)))
        return false;
    answer_version("version", version.major > 0 ? version : (struct version){0});
    return true;
}

static long ask_number(void *library, const char *name) {
    size_t (*get)(void) = step(library, name);
    return get ? (long)get() : 0;
}

static void load_driver(void *library) {
    int (*get)(int *) = step(library, "cuDriverGetVersion"), version = 0;
    if (get && succeeded(get(&version)))
        answer_version("cuda", version_of_cuda(version));
}

static void load_cudart(void *library) {
    /* Before CUDA 12 this fails without a driver, which is no fault of the file. */
    int (*get)(int *) = step(library, "cudaRuntimeGetVersion"), version = 0;
    if (get && get(&version) == 0) {
        answer_version("version", version_of_cuda(version));
        answer_version("cuda", version_of_cuda(version));
    }
}

static void load_cublas(void *library) {
    if (ask_properties(library, "cublasGetProperty"))
        answer_version("cuda", version_of_cuda(ask_number(library, "cublasGetCudartVersion")));
}

static void load_cudnn(void *library) {
    static const char *const checks[] = {"cudnnGraphVersionCheck",    "cudnnOpsVersionCheck",
                                         "cudnnCnnVersionCheck",      "cudnnAdvVersionCheck",
                                         "cudnnOpsInferVersionCheck", "cudnnOpsTrainVersionCheck",
                                         "cudnnCnnInferVersionCheck", "cudnnCnnTrainVersionCheck",
                                         "cudnnAdvInferVersionCheck", "cudnnAdvTrainVersionCheck"};
    answer_version("version", version_of_cudnn(ask_number(library, "cudnnGetVersion")));
    answer_version("cuda", version_of_cuda(ask_number(library, "cudnnGetCudartVersion")));
    answer("newest-capability", "%ld", ask_number(library, "cudnnGetMaxDeviceVersion") / 10);
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        int (*check)(void) = step(library, checks[i]);
        if (check && !succeeded(check()))
            return;
    }
}

static void start_driver(void *library, void *driver) {
    (void)driver;
    struct text lines = {0};
    begin_step("cuInit");
    driver_start(library, &lines);
    os_answer(text_string(&lines));
    text_free(&lines);
}

static void start_cudart(void *library, void *driver) {
    (void)driver;
    int (*get_count)(int *) = step(library, "cudaGetDeviceCount");
    enum { NO_DEVICE = 100 };
    int count = 1;
    /* A sound runtime never succeeds with none. */
    if (get_count && succeeded(get_count(&count)) && count <= 0)
        succeeded(NO_DEVICE);
}

/* A GPU that is full, or in exclusive mode, may refuse this process while it serves the host. */
static bool get_context(void *driver) {
    int (*init)(unsigned) = step(driver, "cuInit");
    int (*retain)(void **, int) = os_symbol(driver, "cuDevicePrimaryCtxRetain");
    int (*set_current)(void *) = os_symbol(driver, "cuCtxSetCurrent");
    void *context = NULL;
    if ((init && init(0) != 0) || (retain && retain(&context, 0) != 0)) {
        answer("no-context", "yes");
        return false;
    }
    if (context && set_current)
        set_current(context);
    return true;
}

static void create_handle(void *library, void *driver, const char *name) {
    int (*create)(void **) = get_context(driver) ? step(library, name) : NULL;
    int (*get_memory)(size_t *, size_t *) = os_symbol(driver, "cuMemGetInfo_v2");
    size_t available = 0;
    if (create && !succeeded(create(&(void *){NULL})) && get_memory &&
        get_memory(&available, &(size_t){0}) == 0)
        answer("free", "%zu", available >> 20);
}

static void start_cublas(void *library, void *driver) {
    create_handle(library, driver, "cublasCreate_v2");
}

static void start_cudnn(void *library, void *driver) {
    create_handle(library, driver, "cudnnCreate");
}

static const struct {
    const char *library;
    void (*load)(void *library);
    void (*start)(void *library, void *driver);
} trials[] = {
    {"driver", load_driver, start_driver},
    {"cudart", load_cudart, start_cudart},
    {"cublas", load_cublas, start_cublas},
    {"cudnn", load_cudnn, start_cudnn},
};

/* cuDNN opens its parts by name, and takes whatever the loader finds. */
static void report_other_modules(char **files, int file_count, bool of_cudnn) {
    struct list modules = os_modules(&arena);
    for (size_t i = 0; i < modules.count; i++) {
        const struct module *module = modules.items[i];
        bool other = !module->is_program && strchr(module->path, '/');
        for (int j = 0; other && j < file_count; j++)
            other = !os_same_file(module->path, files[j]);
        if (other && of_cudnn && name_starts_with(base_name(module->path), "cudnn_"))
            answer("stray", "%s", module->path);
        if (other)
            answer("uses", "%s %s", os_identity(&arena, module->path), module->path);
    }
}

/* The loader trusts these tables, so damage to them may crash the host and spare this process. The host reads
 * only those of the main file, to keep a warm start short. */
static bool has_damaged_symbols(const char *path) {
    struct arena scratch = {0};
    struct file file;
    struct image image;
    if (os_open(path, &file) != 0)
        return false;
    bool is_damaged = image_read(&scratch, (struct input){&file, NULL, file.info.size}, &image) == IMAGE_OK &&
                      image.format == FORMAT_ELF &&
                      !image_read_symbols(&scratch, &image, &(struct image_symbols){0});
    os_close(&file);
    arena_free(&scratch);
    return is_damaged;
}

bool exercise(const char *library, enum trial_kind kind, char **files, int file_count) {
    void *first = NULL, *last = NULL;
    for (int i = 0; i < file_count; i++) {
        struct text error = {0};
        begin_step(arena_format(&arena, "the loading of %s", base_name(files[i])));
        if (has_damaged_symbols(files[i])) {
            answer("unloadable", "%s has a damaged symbol table", files[i]);
            return false;
        }
        last = os_load(files[i], &error);
        first = first ? first : last;
        if (!last) {
            answer("unloadable", "%s", text_string(&error));
            text_free(&error);
            return false;
        }
    }
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        if (strcmp(trials[i].library, library) == 0 && kind == TRIAL_LOAD)
            trials[i].load(last);
        if (strcmp(trials[i].library, library) == 0 && kind == TRIAL_START)
            trials[i].start(last, first);
    }
    for (size_t i = 0; i < LIBRARY_COUNT && kind == TRIAL_LOAD; i++)
        if (abi_libraries[i].is_extra && strcmp(abi_libraries[i].name, library) == 0)
            ask_properties(last, arena_format(&arena, "%sGetProperty", library));
    report_other_modules(files, file_count, strcmp(library, "cudnn") == 0);
    return true;
}
