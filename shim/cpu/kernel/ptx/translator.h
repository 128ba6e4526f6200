/* The state of a translation from PTX to the intermediate form, and the means to describe an instruction. */
#ifndef CUDASHIM_CPU_KERNEL_PTX_TRANSLATOR_H
#define CUDASHIM_CPU_KERNEL_PTX_TRANSLATOR_H

#include "cpu/kernel/ptx/module.h"

struct body {
    struct symbol *symbol;
    struct function function;
    struct code code;
    uint32_t index, *callees, callee_count;
    bool calls_indirectly, grows_frame;
    enum { BODY_UNPLACED, BODY_PLACING, BODY_PLACED } state;
    uint64_t deepest_stack;
};

/* What all functions of a program share. */
struct linker {
    const struct ptx_module *module;
    struct pool *pool;
    struct value_info *values;
    struct body **bodies;
    uint32_t value_count, body_count, instruction_count;
    struct table body_of_symbol, offset_of_shared;
    uint64_t shared_bytes, system_shared_bytes, dynamic_shared_alignment;
    value dynamic_shared_start;
};

/* Memory with a name. */
struct place {
    enum space space;
    value base;
    int64_t offset;
    uint64_t bytes;
};

struct term {
    enum { TERM_SINK, TERM_REGISTER, TERM_LITERAL, TERM_PLACE, TERM_FUNCTION, TERM_SPECIAL } kind;
    bool negated;
    value value, upper; /* a register of 128 bits is two */
    struct literal literal;
    struct place place;
    struct symbol *function;
    const struct special_register *special;
    int axis;
};

struct operand {
    enum { OPERAND_PLAIN, OPERAND_VECTOR, OPERAND_PAIR, OPERAND_ADDRESS } shape; /* a  {a, b}  a|b  [a+4] */
    struct term terms[4];
    int count;
    int64_t displacement;
};

enum { MAX_MODIFIERS = 12, MAX_OPERANDS = 6, MAX_TYPES = 3 };

struct statement {
    const struct form *form;
    struct token text; /* its name with all its modifiers */
    uint32_t line;
    struct token modifiers[MAX_MODIFIERS];
    unsigned modifier_count, understood; /* a bit for each */
    const struct ptx_type *types[MAX_TYPES];
    int type_count, operand_count;
    struct operand operands[MAX_OPERANDS];
    value guard, first_temporary;
    bool guard_wanted;
};

struct translator {
    struct linker *linker;
    struct body *body;
    struct lexer lexer;
    struct table names;
    uint32_t *outer_scopes, scope_count, scope, depth;
    struct jump *jumps;
    uint32_t jump_count;
    value locals, next_frame, carry;
    uint32_t argument_bytes;
    uint64_t formal_bytes, local_bytes, local_alignment, builtin_frame_bytes;
    struct statement statement;
    /* Of the arithmetic in the current statement: */
    enum type type;
    enum rounding rounding;
    bool flushes, lenient;
};

/* One row of the instruction set. A row has `compute` if its result is a function of its inputs; `translate`
 * then deals with their types. */
struct form { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order that reads best */
    const char *name;
    unsigned kinds; /* that its first type may have */
    const char
        *operands; /* a letter each: T and S its first and second type, W T or with .wide twice that,
                    * u .u32, p .pred, . left to `translate`, ? the same but optional. NULL: it reads them. */
    void (*translate)(struct translator *t);
    value (*compute)(struct translator *t, const value *in);
    enum op op;
    const char *hints; /* modifiers that change nothing here */
};

/* Each ends with a row without a name. */
extern const struct form integer_forms[], real_forms[], comparison_forms[], conversion_forms[],
    memory_forms[], warp_forms[], video_forms[], control_forms[];

/* link.c */
struct body *body_for(struct linker *linker, struct symbol *function);
uint64_t allocate_shared(struct linker *linker, uint64_t bytes, uint64_t alignment);
struct place place_of_shared(struct translator *t, const struct symbol *variable);
uint64_t system_shared_offset(struct linker *linker);

/* body.c */
void translate_body(struct linker *linker, struct body *body);
struct term read_term(struct translator *t);
void emit_jump(struct translator *t, struct token label, value condition, bool wanted);
struct lexer find_branch_targets(struct translator *t, struct token name);

/* statement.c */
void translate_statement(struct translator *t, struct token name);
_Noreturn void unsupported(const struct translator *t);
_Noreturn void malformed(const struct translator *t, const char *why);
bool has(struct translator *t, const char *modifier);
int which(struct translator *t, const char *modifiers); /* the place in the list of the first found, or -1 */
int require(struct translator *t, const char *modifiers);
const struct ptx_type *type_at(const struct translator *t, int index);
const struct term *plain_term(const struct translator *t, int operand);
value read_as(struct translator *t, const struct term *term, const struct ptx_type *type);
value read_bits(struct translator *t, const struct term *term,
                const struct ptx_type *type); /* not extended */
value read_operand(struct translator *t, int operand, const char *type_name);
/* The result must not be used afterwards. A wider register gets it extended as the type says. */
void write_term(struct translator *t, const struct term *term, enum type type, value result);
void write_results(struct translator *t, enum type type, value first, value second); /* to "d" or "d|p" */
void split_128_bits(struct translator *t); /* makes the statement one on pairs of .b64 */
void translate_exact(struct translator *t);
value compute_op(struct translator *t, const value *in);

/* special.c */
const struct special_register *special_register_named(struct token name);
bool special_register_has_axes(const struct special_register *special);
value read_special_register(struct translator *t, const struct term *term);

/* real.c: one element of a float, as an f32 or f64, and back */
value to_real(struct translator *t, value bits, const struct ptx_type *type, int element, bool flush);
value from_real(struct translator *t, value real, enum type real_type, const struct ptx_type *type,
                bool flush);
value clamp_real(struct translator *t, enum type type, value real); /* as .sat and .relu ask */
value round_to_odd(struct translator *t, struct instruction giving_f64);

/* integer.c */
value limited_count(struct translator *t, value count); /* as .clamp or .wrap asks */

/* memory.c: copies 4, 8 or 16 aligned bytes, between accesses that have only their space and address */
void move_words(struct translator *t, struct instruction to, struct instruction from, unsigned bytes);

/* video.c */
value saturate_and_pack(struct translator *t);

/* approximate.c */
value approximate_flushed_exp2(struct translator *t, value x);
value approximate_exp2(struct translator *t, const value *in);
value approximate_log2(struct translator *t, const value *in);
value approximate_sin(struct translator *t, const value *in);
value approximate_cos(struct translator *t, const value *in);
value approximate_tanh(struct translator *t, const value *in);

/* emit.c */
value new_value(struct linker *linker, enum value_kind kind, enum size size, uint64_t bits);
value new_register(struct translator *t, enum type type);
value constant(struct translator *t, enum type type, uint64_t bits);
value real_constant(struct translator *t, enum type type, double number);
enum size size_of(const struct translator *t, value value);
enum type unsigned_type(enum size size);
/* Gives a pure op a new register if it has none, and returns out[0]. */
value emit(struct translator *t, struct instruction instruction);
value unary(struct translator *t, enum op op, enum type type, value a);
value binary(struct translator *t, enum op op, enum type type, value a, value b);
value ternary(struct translator *t, enum op op, enum type type, value a, value b, value c);
value with_constant(struct translator *t, enum op op, enum type type, value a, uint64_t bits);
value compare(struct translator *t, unsigned relations, enum type type, value a, value b);
value compare_constant(struct translator *t, unsigned relations, enum type type, value a, uint64_t bits);
value choose(struct translator *t, value condition, value if_true, value if_false);
value invert(struct translator *t, value a);
value convert(struct translator *t, enum type to, enum type from, value a);
value resize(struct translator *t, enum type to, value a); /* drops upper bits or adds zeros */
value extend(struct translator *t, enum type type, value a, int from_bits);
value concatenate(struct translator *t, value low, value high, int bits_each);
value special(struct translator *t, enum special which);

#endif
