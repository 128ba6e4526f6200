/* An index of what some PTX texts declare. Bodies and initial values are only found, and read when wanted. */
#ifndef CUDASHIM_CPU_KERNEL_PTX_MODULE_H
#define CUDASHIM_CPU_KERNEL_PTX_MODULE_H

#include "cpu/kernel/ptx/declaration.h"

enum { MAX_PTX_BYTES = 512 << 20 };

/* What the system defines, in the order of enum builtin. */
#define BUILTIN_NAMES "vprintf __assertfail malloc free"

enum symbol_kind { SYMBOL_KERNEL, SYMBOL_FUNCTION, SYMBOL_GLOBAL, SYMBOL_CONSTANT, SYMBOL_SHARED };

struct symbol {
    const char *name;
    enum symbol_kind kind;
    bool defined, weak, managed;
    bool known_good; /* a survey has translated this function and all that it calls */
    uint32_t unit;   /* which text it is in, from 1 */
    uint32_t architecture;
    struct lexer text; /* at a function's results or name, or at a variable's "=" or ";" */
    const struct ptx_type *type;
    uint64_t bytes, alignment;
    uint64_t address;     /* of a function, or of a variable that has been placed */
    struct symbol *alias; /* the function that this name stands for */
    void *owner;          /* for the module's user */
};

struct ptx_module {
    struct pool pool;
    struct table names;
    struct symbol **symbols;
    size_t symbol_count;
    uint32_t unit_count;
    bool links; /* a text offers or wants something other than kernels */
};

/* Adds a text, which must live as long as the module. Gives up if it is not PTX. */
void ptx_add_text(struct ptx_module *module, const char *text);

/* What a name means in a unit, or, for unit 0, to the host. NULL if it is not declared. */
struct symbol *ptx_find(const struct ptx_module *module, uint32_t unit, const char *name, size_t length);

/* Whether the symbol is defined, and not a weak copy that another has replaced. */
bool ptx_is_chosen(const struct ptx_module *module, const struct symbol *symbol);

static inline bool symbol_is_device_variable(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_GLOBAL || symbol->kind == SYMBOL_CONSTANT;
}

/* Writes a variable's initial value into zeroed memory, once all have their addresses. May give up. */
void ptx_initialise(const struct ptx_module *module, const struct symbol *variable, unsigned char *memory);

/* These give up if the kernel cannot run. What they make is in `keep`; `scratch` can be freed afterwards. */
struct signature ptx_signature(const struct symbol *kernel, struct pool *keep);
struct program ptx_translate(const struct ptx_module *module, struct symbol *kernel, struct pool *keep,
                             struct pool *scratch);

/* Gives up as ptx_translate would, but reads a function only once for all kernels. */
void ptx_check(const struct ptx_module *module, struct symbol *kernel, struct pool *scratch);

#endif
