/* LLVM's C API, declared here so that building needs no LLVM. All of it is the same from LLVM 14 on. */
#include "cpu/kernel/jit/helper/helper.h"

#include "cpu/kernel/jit/image.h"

#include <dlfcn.h>
#include <string.h>

#if defined(__x86_64__)
#define TARGET "X86"
#define TRIPLE "x86_64-unknown-linux-gnu"
#define BASELINE "x86-64"
#else
#define TARGET "AArch64"
#define TRIPLE "aarch64-unknown-linux-gnu"
#define BASELINE "generic"
#endif

enum { LEVEL_DEFAULT = 2, RELOCATION_PIC = 2, CODE_MODEL_SMALL = 3, RETURN_STATUS = 2 };

#define FUNCTIONS(X)                                                                                         \
    X(void *, ContextCreate, void)                                                                           \
    X(void *, CreateMemoryBufferWithMemoryRangeCopy, const char *, size_t, const char *)                     \
    X(int, ParseIRInContext, void *, void *, void **, char **)                                               \
    X(int, VerifyModule, void *, int, char **)                                                               \
    X(int, GetTargetFromTriple, const char *, void **, char **)                                              \
    X(char *, GetHostCPUName, void)                                                                          \
    X(void *, CreateTargetMachine, void *, const char *, const char *, const char *, int, int, int)          \
    X(void *, CreateTargetDataLayout, void *)                                                                \
    X(void, SetModuleDataLayout, void *, void *)                                                             \
    X(void, SetTarget, void *, const char *)                                                                 \
    X(void *, GetFirstFunction, void *)                                                                      \
    X(void *, GetNextFunction, void *)                                                                       \
    X(int, IsDeclaration, void *)                                                                            \
    X(void, AddTargetDependentFunctionAttr, void *, const char *, const char *)                              \
    X(void, ParseCommandLineOptions, int, const char *const *, const char *)                                 \
    X(void *, CreatePassBuilderOptions, void)                                                                \
    X(void *, RunPasses, void *, const char *, void *, void *)                                               \
    X(char *, GetErrorMessage, void *)                                                                       \
    X(char *, PrintModuleToString, void *)                                                                   \
    X(int, TargetMachineEmitToMemoryBuffer, void *, void *, int, char **, void **)                           \
    X(const unsigned char *, GetBufferStart, void *)                                                         \
    X(size_t, GetBufferSize, void *)

#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
static struct { FUNCTIONS(MEMBER) } llvm;

static void *function(void *library, const char *name) {
    void *address = dlsym(library, name);
    if (!address)
        fail(LLVM_UNUSABLE "it has no function %s", name);
    return address;
}

static void open_llvm(const char *path) {
    static const char *const initialisers[] = {
        "LLVMInitialize" TARGET "TargetInfo", "LLVMInitialize" TARGET "Target",
        "LLVMInitialize" TARGET "TargetMC", "LLVMInitialize" TARGET "AsmPrinter",
        "LLVMInitialize" TARGET "AsmParser"};
    void *library = dlopen(path, RTLD_LAZY);
    if (!library)
        fail(LLVM_UNUSABLE "%s", dlerror());
#define FIND(result, name, ...) llvm.name = function(library, "LLVM" #name);
    FUNCTIONS(FIND)
    for (size_t i = 0; i < COUNT_OF(initialisers); i++)
        ((void (*)(void))function(library, initialisers[i]))();
}

static void *parse(const char *text) {
    void *module = NULL, *buffer = llvm.CreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), "kernel");
    char *error = NULL;
    if (llvm.ParseIRInContext(llvm.ContextCreate(), buffer, &module, &error) ||
        llvm.VerifyModule(module, RETURN_STATUS, &error))
        fail("%s", error);
    return module;
}

static void *aim_at_host(void *module, const char *features) {
    void *target = NULL;
    char *error = NULL;
    if (llvm.GetTargetFromTriple(TRIPLE, &target, &error))
        fail(LLVM_UNUSABLE "%s", error);
    void *machine = llvm.CreateTargetMachine(target, TRIPLE, BASELINE, features, LEVEL_DEFAULT,
                                             RELOCATION_PIC, CODE_MODEL_SMALL);
    llvm.SetTarget(module, TRIPLE);
    llvm.SetModuleDataLayout(module, llvm.CreateTargetDataLayout(machine));
    const char *processor = llvm.GetHostCPUName();
    for (void *each = llvm.GetFirstFunction(module); each; each = llvm.GetNextFunction(each))
        if (!llvm.IsDeclaration(each)) {
            llvm.AddTargetDependentFunctionAttr(each, "tune-cpu", processor);
            llvm.AddTargetDependentFunctionAttr(each, "prefer-vector-width", "512");
        }
    return machine;
}

struct bytes run_llvm(const struct order *order) {
    open_llvm(order->library);
    /* The code comes in an order that needs few registers, which the schedulers would spoil. */
    static const char *const options[] = {"compile", "-enable-misched=false", "-disable-post-ra"};
    llvm.ParseCommandLineOptions(sizeof options / sizeof *options, options, "");
    void *module = parse(order->module), *machine = aim_at_host(module, order->features), *buffer = NULL;
    void *failure = llvm.RunPasses(module, order->passes, machine, llvm.CreatePassBuilderOptions());
    if (failure)
        fail("%s", llvm.GetErrorMessage(failure));
    if (order->product == PRODUCT_IR) {
        const char *text = llvm.PrintModuleToString(module);
        return (struct bytes){(const unsigned char *)text, strlen(text)};
    }
    char *error = NULL;
    if (llvm.TargetMachineEmitToMemoryBuffer(machine, module, order->product, &error, &buffer))
        fail("%s", error);
    return (struct bytes){llvm.GetBufferStart(buffer), llvm.GetBufferSize(buffer)};
}
