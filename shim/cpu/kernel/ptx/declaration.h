/* PTX's types, and declarations of variables wherever they stand. */
#ifndef CUDASHIM_CPU_KERNEL_PTX_DECLARATION_H
#define CUDASHIM_CPU_KERNEL_PTX_DECLARATION_H

#include "cpu/kernel/ir/ir.h"
#include "cpu/kernel/ptx/lexer.h"

#define MAX_VARIABLE_BYTES ((uint64_t)1 << 36)
enum { MAX_ALIGNMENT = 1 << 16 };

/* Bits, so that an instruction can list the kinds that it takes. */
enum ptx_kind {
    KIND_PRED = 1,
    KIND_BITS = 2,
    KIND_SIGNED = 4,
    KIND_UNSIGNED = 8,
    KIND_FLOAT = 16,
    KIND_SMALL_FLOAT = 32,
    KIND_INTEGER_PAIR = 64,
    KIND_NONE = 128, /* the instruction names no type */
    KIND_INTEGER = KIND_SIGNED | KIND_UNSIGNED,
    KIND_REAL = KIND_FLOAT | KIND_SMALL_FLOAT,
    KIND_NUMBER = KIND_INTEGER | KIND_REAL,
    KIND_DATA = KIND_BITS | KIND_NUMBER,
};

struct ptx_type {
    const char *name;
    enum ptx_kind kind;
    int bits;
    enum type held_as;
    enum format format; /* of a small float */
    int elements;       /* 2 for a packed pair */
};

/* NULL if the token names no type that is served. */
const struct ptx_type *ptx_type_of(struct token token);

/* For a name with its dot. */
const struct ptx_type *ptx_type_named(const char *name);

struct declaration {
    const struct ptx_type *type; /* NULL for a texture, a surface or 128 bits */
    uint64_t element_bytes, alignment;
    bool managed, vector, has_128_bits;
    struct token name;
    uint64_t bytes; /* 0 if a dimension is left open */
};

/* Reads what stands between the space and the first name. */
struct declaration read_declared_type(struct lexer *lexer);

/* Reads a name and its dimensions. */
void read_declared_name(struct lexer *lexer, struct declaration *declaration);

/* The literal's bits as a value of the type. */
uint64_t literal_as(struct literal literal, const struct ptx_type *type);

#endif
