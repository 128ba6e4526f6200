/* Translates one function: its header, declarations, scopes and labels. */
#include "cpu/kernel/ptx/translator.h"

#include <inttypes.h>
#include <string.h>

/* "%r<9>" is kept under "%r", with this added to the number of its scope. */
#define RANGE ((uint64_t)1 << 32)
#define NO_SCOPE UINT32_MAX

struct name {
    enum { NAME_REGISTER, NAME_PLACE, NAME_LABEL, NAME_TARGETS } kind;
    enum type type;
    bool has_128_bits;
    value value, upper; /* a register gets them when first used */
    uint32_t number;    /* of registers in a range, or of a label's instruction */
    union {
        struct place place;
        struct lexer targets;
    };
};

struct jump {
    struct token label;
    uint32_t scope, instruction;
};

static struct name *declare(struct translator *t, uint64_t scope, struct token token, struct name name) {
    void **place = table_place(t->linker->pool, &t->names, (struct key){scope, token.text, token.length});
    return *place = pool_copy(t->linker->pool, &name, 1, sizeof name);
}

static struct name *find_in_range(struct translator *t, uint32_t scope, struct token token) {
    uint64_t number = 0, weight = 1;
    for (size_t stem = token.length - 1; stem && weight <= UINT32_MAX; stem--, weight *= 10) {
        if (token.text[stem] < '0' || token.text[stem] > '9')
            break;
        number += weight * (token.text[stem] - '0');
        struct name *range = table_find(&t->names, (struct key){RANGE + scope, token.text, stem});
        if (range && number < range->number)
            return declare(t, scope, token, *range);
    }
    return NULL;
}

static struct name *find(struct translator *t, uint32_t scope, struct token token) {
    for (; scope != NO_SCOPE; scope = t->outer_scopes[scope]) {
        struct name *name = table_find(&t->names, (struct key){scope, token.text, token.length});
        if (name || (name = find_in_range(t, scope, token)))
            return name;
    }
    return NULL;
}

static struct term term_of_symbol(struct translator *t, struct token token) {
    struct symbol *symbol = ptx_find(t->linker->module, t->body->symbol->unit, token.text, token.length);
    if (!symbol)
        give_up(token.text[0] == '%' ? PROBLEM_UNSUPPORTED : PROBLEM_INVALID,
                "the unknown name %.*s (line %" PRIu32 " of the PTX)", token_width(token), token.text,
                t->lexer.line);
    if (symbol->kind <= SYMBOL_FUNCTION)
        return (struct term){.kind = TERM_FUNCTION, .function = symbol};
    if (symbol->kind == SYMBOL_SHARED)
        return (struct term){.kind = TERM_PLACE, .place = place_of_shared(t, symbol)};
    if (!symbol->defined)
        give_up(PROBLEM_UNSUPPORTED, "the variable %.100s, which is %s", symbol->name,
                symbol->type ? "defined in no PTX" : "a texture or a surface");
    value base = new_value(t->linker, VALUE_ADDRESS, SIZE_64, symbol->address);
    return (struct term){.kind = TERM_PLACE, .place = {SPACE_GLOBAL, base, 0, symbol->bytes}};
}

static struct term term_of_name(struct translator *t, struct token token) {
    struct name *name = find(t, t->scope, token);
    if (name && name->kind == NAME_REGISTER) {
        if (!name->value) {
            name->value = new_register(t, name->type);
            name->upper = name->has_128_bits ? new_register(t, name->type) : 0;
        }
        return (struct term){.kind = TERM_REGISTER, .value = name->value, .upper = name->upper};
    }
    if (name && name->kind == NAME_PLACE)
        return (struct term){.kind = TERM_PLACE, .place = name->place};
    struct term term = {.kind = TERM_SPECIAL, .special = special_register_named(token)};
    if (!term.special)
        return term_of_symbol(t, token);
    if (special_register_has_axes(term.special) &&
        (term.axis = token_among(lexer_take(&t->lexer), ".x .y .z")) < 0)
        unsupported(t);
    return term;
}

struct term read_term(struct translator *t) {
    struct lexer *lexer = &t->lexer;
    bool negated = lexer_accept(lexer, "!");
    struct term term = {.kind = TERM_SINK};
    if (lexer_at_literal(lexer))
        term = (struct term){.kind = TERM_LITERAL, .literal = lexer_literal(lexer)};
    else if (!lexer_accept(lexer, "_"))
        term = term_of_name(t, lexer_name(lexer));
    if (term.kind == TERM_PLACE)
        term.place.offset = (uint64_t)term.place.offset + lexer_displacement(lexer);
    term.negated = negated;
    return term;
}

void emit_jump(struct translator *t, struct token label, value condition, bool wanted) {
    *APPEND(t->linker->pool, t->jumps, t->jump_count) = (struct jump){label, t->scope, t->body->code.count};
    emit(t, (struct instruction){.op = OP_BRANCH, .mode = wanted, .in = {condition}});
}

struct lexer find_branch_targets(struct translator *t, struct token name) {
    const struct name *list = find(t, t->scope, name);
    if (!list || list->kind != NAME_TARGETS)
        malformed(t, "it names no list of targets");
    return list->targets;
}

static void resolve_jumps(struct translator *t) {
    for (uint32_t i = 0; i < t->jump_count; i++) {
        const struct jump *jump = &t->jumps[i];
        const struct name *label = find(t, jump->scope, jump->label);
        if (!label || label->kind != NAME_LABEL)
            give_up(PROBLEM_INVALID, "the PTX lacks the label %.*s", token_width(jump->label),
                    jump->label.text);
        t->body->code.instructions[jump->instruction].target = label->number;
    }
}

static void declare_registers(struct translator *t) {
    struct lexer *lexer = &t->lexer;
    struct declaration declaration = read_declared_type(lexer);
    if ((!declaration.type && !declaration.has_128_bits) || declaration.vector)
        give_up(PROBLEM_UNSUPPORTED, "a register of a vector or opaque type (line %" PRIu32 " of the PTX)",
                lexer->line);
    do {
        struct token token = lexer_name(lexer);
        struct name name = {.kind = NAME_REGISTER,
                            .type = declaration.type ? declaration.type->held_as : TYPE_U64,
                            .has_128_bits = !declaration.type};
        bool is_range = lexer_accept(lexer, "<");
        if (is_range) {
            name.number = lexer_count(lexer, UINT32_MAX);
            lexer_expect(lexer, ">");
        }
        declare(t, t->scope + (is_range ? RANGE : 0), token, name);
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ";");
}

static uint64_t allocate_stack(uint64_t *used, uint64_t bytes, uint64_t alignment) {
    uint64_t offset = round_up(*used, alignment);
    *used = offset + bytes;
    if (*used > MAX_STACK_BYTES)
        give_up(PROBLEM_UNSUPPORTED, "more than %d bytes of local memory", MAX_STACK_BYTES);
    return offset;
}

static void declare_memory(struct translator *t, enum space space) {
    struct declaration declaration = read_declared_type(&t->lexer);
    do {
        read_declared_name(&t->lexer, &declaration);
        struct place place = {.space = space, .base = t->locals, .bytes = declaration.bytes};
        if (space == SPACE_SHARED) {
            place.base =
                constant(t, TYPE_U32, allocate_shared(t->linker, place.bytes, declaration.alignment));
        } else {
            place.offset = allocate_stack(&t->local_bytes, place.bytes, declaration.alignment);
            t->local_alignment = larger(t->local_alignment, declaration.alignment);
        }
        declare(t, t->scope, declaration.name, (struct name){.kind = NAME_PLACE, .place = place});
    } while (lexer_accept(&t->lexer, ","));
    lexer_expect(&t->lexer, ";");
}

static void read_directive(struct translator *t) {
    struct lexer *lexer = &t->lexer;
    if (lexer_accept(lexer, ".reg"))
        declare_registers(t);
    else if (lexer_accept(lexer, ".local") || lexer_accept(lexer, ".param"))
        declare_memory(t, SPACE_LOCAL);
    else if (lexer_accept(lexer, ".shared"))
        declare_memory(t, SPACE_SHARED);
    else if (token_among(lexer->token, ".loc .file") >= 0)
        lexer_skip_line(lexer);
    else if (token_among(lexer->token, ".pragma .callprototype .calltargets .branchtargets") >= 0)
        lexer_skip_past(lexer, ';');
    else
        give_up(PROBLEM_UNSUPPORTED, "the directive %.*s (line %" PRIu32 " of the PTX)",
                token_width(lexer->token), lexer->token.text, lexer->line);
}

static void declare_label(struct translator *t, struct token token) {
    struct name name = {.kind = NAME_LABEL, .number = t->body->code.count};
    if (token_is(t->lexer.token, ".branchtargets")) {
        name = (struct name){.kind = NAME_TARGETS, .targets = t->lexer};
        lexer_take(&name.targets);
    }
    declare(t, t->scope, token, name);
}

static void open_scope(struct translator *t) {
    if (t->depth++ > MAX_NESTING)
        give_up(PROBLEM_UNSUPPORTED, "braces nested more than %d deep", MAX_NESTING);
    *APPEND(t->linker->pool, t->outer_scopes, t->scope_count) = t->scope;
    t->scope = t->scope_count - 1;
}

/* The outer braces have been opened; the parameters share their scope. */
static void read_statements(struct translator *t) {
    struct lexer *lexer = &t->lexer;
    while (t->depth) {
        if (lexer->token.kind == TOKEN_DOTTED) {
            read_directive(t);
        } else if (lexer_accept(lexer, "{")) {
            open_scope(t);
        } else if (lexer_accept(lexer, "}")) {
            t->scope = t->outer_scopes[t->scope];
            t->depth--;
        } else if (!lexer_accept(lexer, ";")) {
            struct token first = token_is(lexer->token, "@") ? lexer_take(lexer) : lexer_name(lexer);
            if (lexer_accept(lexer, ":"))
                declare_label(t, first);
            else
                translate_statement(t, first);
        }
    }
}

/* Takes the next of "(.param ..., .param ...)" if such a list is here. */
static bool read_parameter(struct lexer *lexer, bool first, struct declaration *declaration) {
    if ((first && !lexer_accept(lexer, "(")) || lexer_accept(lexer, ")"))
        return false;
    if (!first)
        lexer_expect(lexer, ",");
    if (token_is(lexer->token, ".reg"))
        give_up(PROBLEM_UNSUPPORTED, "a parameter in a register (line %" PRIu32 " of the PTX)", lexer->line);
    lexer_expect(lexer, ".param");
    *declaration = read_declared_type(lexer);
    read_declared_name(lexer, declaration);
    return true;
}

static uint32_t allocate_argument(uint32_t *used, const struct declaration *declaration) {
    uint64_t offset = round_up(*used, declaration->alignment);
    if (offset + declaration->bytes > MAX_ARGUMENT_BYTES)
        give_up(PROBLEM_INVALID, "its parameters take more than %d bytes", MAX_ARGUMENT_BYTES);
    *used = offset + declaration->bytes;
    return offset;
}

static void declare_parameters(struct translator *t) {
    struct declaration declaration;
    for (bool first = true; read_parameter(&t->lexer, first, &declaration); first = false) {
        struct place place = {SPACE_LOCAL, t->body->function.frame, 0, declaration.bytes};
        if (t->body->symbol->kind == SYMBOL_KERNEL)
            place = (struct place){SPACE_ARGUMENTS, constant(t, TYPE_U32, 0),
                                   allocate_argument(&t->argument_bytes, &declaration), declaration.bytes};
        else
            place.offset = allocate_stack(&t->formal_bytes, declaration.bytes, FRAME_SLOT);
        declare(t, t->scope, declaration.name, (struct name){.kind = NAME_PLACE, .place = place});
    }
}

static void read_shape(struct lexer *lexer, uint32_t shape[3]) {
    for (int axis = 0; axis < 3; axis++)
        shape[axis] = !axis || lexer_accept(lexer, ",") ? lexer_count(lexer, UINT16_MAX) : 1;
}

struct signature ptx_signature(const struct symbol *kernel, struct pool *keep) {
    struct signature signature = {.architecture = kernel->architecture};
    struct lexer lexer = kernel->text;
    lexer_name(&lexer);
    struct declaration declaration;
    for (bool first = true; read_parameter(&lexer, first, &declaration); first = false)
        *APPEND(keep, signature.parameters, signature.parameter_count) =
            (struct parameter){allocate_argument(&signature.argument_bytes, &declaration), declaration.bytes};
    while (!token_is(lexer.token, "{")) {
        struct token word = lexer_take(&lexer);
        if (token_among(word, ".reqnctapercluster .explicitcluster") >= 0)
            give_up(PROBLEM_UNSUPPORTED, "clusters of blocks");
        if (token_among(word, ".maxntid .reqntid") < 0)
            continue;
        uint32_t most[3], *shape = token_is(word, ".reqntid") ? signature.required_shape : most;
        read_shape(&lexer, shape);
        signature.max_threads = smaller((uint64_t)shape[0] * shape[1] * shape[2], MAX_BLOCK_THREADS);
    }
    return signature;
}

/* A frame holds the formal parameters, then the locals, then the frame of whatever is called. The prologue's
 * constants are known only at the end. */
void translate_body(struct linker *linker, struct body *body) {
    struct translator translator = {.linker = linker,
                                    .body = body,
                                    .lexer = body->symbol->text,
                                    .scope = NO_SCOPE,
                                    .local_alignment = FRAME_SLOT};
    struct translator *t = &translator;
    bool is_kernel = body->symbol->kind == SYMBOL_KERNEL;
    body->function.first_value = linker->value_count;
    value frame = body->function.frame = is_kernel ? special(t, SPECIAL_STACK) : new_register(t, TYPE_U32);
    value slack = constant(t, TYPE_U32, 0), alignment = constant(t, TYPE_U32, 0),
          size = constant(t, TYPE_U32, 0);
    t->locals = binary(t, OP_AND, TYPE_U32, binary(t, OP_ADD, TYPE_U32, frame, slack), alignment);
    t->next_frame = binary(t, OP_ADD, TYPE_U32, frame, size);
    t->carry = new_register(t, TYPE_PRED);

    open_scope(t);
    declare_parameters(t);
    lexer_name(&t->lexer);
    declare_parameters(t);
    while (!token_is(lexer_take(&t->lexer), "{")) {
    }
    read_statements(t);
    emit(t, (struct instruction){.op = is_kernel ? OP_EXIT : OP_RETURN});
    resolve_jumps(t);

    uint64_t before_locals = round_up(t->formal_bytes, FRAME_SLOT) + t->local_alignment - FRAME_SLOT;
    uint64_t frame_size = before_locals + larger(t->local_bytes, !is_kernel);
    linker->values[size].bits = allocate_stack(&frame_size, t->builtin_frame_bytes, FRAME_SLOT);
    body->function.frame_size = frame_size;
    linker->values[slack].bits = before_locals;
    linker->values[alignment].bits = (uint32_t)-t->local_alignment;
    body->function.end_value = linker->value_count;
    body->code = lay_out(linker->pool, body->code);
}
