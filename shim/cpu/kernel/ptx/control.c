/* Branches, calls, and the ways in which a thread ends. */
#include "cpu/kernel/ptx/translator.h"

#include <string.h>

static void branch(struct translator *t) {
    emit_jump(t, lexer_name(&t->lexer), t->statement.guard, t->statement.guard_wanted);
}

static void branch_by_index(struct translator *t) {
    struct term term = read_term(t);
    value index = read_bits(t, &term, ptx_type_named(".u32"));
    lexer_expect(&t->lexer, ",");
    struct lexer targets = find_branch_targets(t, lexer_name(&t->lexer));
    uint32_t position = 0;
    do
        emit_jump(t, lexer_name(&targets), compare_constant(t, EQUAL, TYPE_U32, index, position++), true);
    while (lexer_accept(&targets, ","));
    emit(t, (struct instruction){.op = OP_TRAP});
}

/* Reads "(a, b)", which names parameters, and gives each its slot in the callee's frame. */
static void pass_parameters(struct translator *t, struct lexer *list, uint64_t *used, bool inward) {
    struct lexer resume = t->lexer;
    t->lexer = *list;
    lexer_expect(&t->lexer, "(");
    while (!lexer_accept(&t->lexer, ")")) {
        struct term term = read_term(t);
        if (term.kind != TERM_PLACE || term.place.space != SPACE_LOCAL)
            unsupported(t);
        value own = with_constant(t, OP_ADD, TYPE_U32, term.place.base, term.place.offset);
        value slot = with_constant(t, OP_ADD, TYPE_U32, t->next_frame, *used);
        *used += round_up(term.place.bytes, FRAME_SLOT);
        struct instruction to = {.space = SPACE_LOCAL, .in = {inward ? slot : own}};
        struct instruction from = {.space = SPACE_LOCAL, .in = {inward ? own : slot}};
        uint64_t bytes = term.place.bytes;
        if ((bytes == 4 || bytes == 8 || bytes == 16) && term.place.offset % bytes == 0)
            move_words(t, to, from, bytes);
        else
            emit(t, (struct instruction){.op = OP_COPY,
                                         .space = SPACE_LOCAL,
                                         .source = SPACE_LOCAL,
                                         .offset = bytes,
                                         .in = {to.in[0], from.in[0], constant(t, TYPE_U32, bytes)}});
        lexer_accept(&t->lexer, ",");
    }
    *list = t->lexer;
    t->lexer = resume;
}

/* Steps over "(result)," and gives the room that it needs. */
static uint64_t skip_result(struct translator *t) {
    if (!lexer_accept(&t->lexer, "("))
        return 0;
    struct term term = read_term(t);
    lexer_expect(&t->lexer, ")");
    lexer_expect(&t->lexer, ",");
    return round_up(term.place.bytes, FRAME_SLOT);
}

static struct instruction call_of(struct translator *t, const struct term *callee, uint64_t parameter_bytes) {
    struct instruction call = {.op = OP_CALL, .polls = true, .in = {t->next_frame}};
    struct body *body = t->body;
    if (callee->kind != TERM_FUNCTION) {
        call.in[1] = read_bits(t, callee, ptx_type_named(".u64"));
        body->calls_indirectly = true;
        return call;
    }
    struct symbol *function = callee->function;
    if (function->kind == SYMBOL_KERNEL)
        malformed(t, "it calls a kernel");
    if (function->defined) {
        call.target = body_for(t->linker, function)->index;
        *APPEND(t->linker->pool, body->callees, body->callee_count) = call.target;
        return call;
    }
    int builtin =
        token_among((struct token){TOKEN_NAME, function->name, strlen(function->name)}, BUILTIN_NAMES);
    if (builtin < 0)
        give_up(PROBLEM_UNSUPPORTED, "a call of %.150s, which is defined in no PTX", function->name);
    t->builtin_frame_bytes = larger(t->builtin_frame_bytes, parameter_bytes);
    return (struct instruction){.op = OP_BUILTIN, .mode = builtin, .in = {t->next_frame}};
}

static void call(struct translator *t) {
    struct lexer *lexer = &t->lexer, result = *lexer;
    uint64_t used = skip_result(t);
    struct term callee = read_term(t);
    if (lexer_accept(lexer, ",") && token_is(lexer->token, "(")) {
        struct lexer list = *lexer;
        pass_parameters(t, &list, &used, true);
        *lexer = list;
        lexer_accept(lexer, ",");
    }
    if (lexer->token.kind == TOKEN_NAME) /* the prototype, or the list of what it may call */
        lexer_take(lexer);
    emit(t, call_of(t, &callee, used));
    if (token_is(result.token, "("))
        pass_parameters(t, &result, &(uint64_t){0}, false);
}

static void set_next_frame(struct translator *t, value address) {
    t->body->grows_frame = true;
    emit(t, (struct instruction){.op = OP_MOVE, .type = TYPE_U32, .out = {t->next_frame}, .in = {address}});
}

static void allocate_on_stack(struct translator *t) {
    enum { ROOM_FOR_A_BUILTIN = 8 * FRAME_SLOT };
    uint64_t alignment = t->statement.operand_count > 2 ? plain_term(t, 2)->literal.bits : 0;
    alignment = larger(FRAME_SLOT, smaller(alignment, MAX_ALIGNMENT));
    value start = with_constant(t, OP_AND, TYPE_U32,
                                with_constant(t, OP_ADD, TYPE_U32, t->next_frame, alignment - 1), -alignment);
    value bytes = resize(t, TYPE_U64, read_bits(t, plain_term(t, 1), type_at(t, 0)));
    bytes = resize(t, TYPE_U32, with_constant(t, OP_MIN, TYPE_U64, bytes, MAX_STACK_BYTES));
    value end = binary(t, OP_ADD, TYPE_U32, start, with_constant(t, OP_ADD, TYPE_U32, bytes, FRAME_SLOT - 1));
    value used = binary(t, OP_SUBTRACT, TYPE_U32, with_constant(t, OP_ADD, TYPE_U32, end, ROOM_FOR_A_BUILTIN),
                        special(t, SPECIAL_STACK));
    value fits = compare(t, LESS, TYPE_U32, used, special(t, SPECIAL_STACK_SIZE));
    emit(t, (struct instruction){
                .op = OP_BRANCH, .mode = true, .in = {fits}, .target = t->body->code.count + 2});
    emit(t, (struct instruction){.op = OP_TRAP, .mode = TRAP_STACK_OVERFLOW});
    set_next_frame(t, with_constant(t, OP_AND, TYPE_U32, end, -FRAME_SLOT));
    write_term(t, plain_term(t, 0), TYPE_U32, start);
}

static void save_stack(struct translator *t) {
    write_term(t, plain_term(t, 0), TYPE_U32, t->next_frame);
}

static void restore_stack(struct translator *t) {
    set_next_frame(t, read_operand(t, 0, ".u32"));
}

static void end(struct translator *t) {
    enum op op = t->statement.form->op;
    emit(t, (struct instruction){.op = op == OP_RETURN && t->body->symbol->kind == SYMBOL_KERNEL ? OP_EXIT
                                                                                                 : op});
}

/* It may sleep for no time at all, but says that the thread is waiting. */
static void sleep_briefly(struct translator *t) {
    emit(t, (struct instruction){.op = OP_FENCE, .polls = true});
}

const struct form control_forms[] = {
    {"bra", KIND_NONE, NULL, branch, NULL, OP_BRANCH, ".uni"},
    {"brx", KIND_NONE, NULL, branch_by_index, NULL, 0, ".idx .uni"},
    {"call", KIND_NONE, NULL, call, NULL, 0, ".uni"},
    {"ret", KIND_NONE, "", end, NULL, OP_RETURN, ".uni"},
    {"exit", KIND_NONE, "", end, NULL, OP_EXIT, NULL},
    {"trap", KIND_NONE, "", end, NULL, OP_TRAP, NULL},
    {"brkpt", KIND_NONE, "", end, NULL, OP_TRAP, NULL},
    {"alloca", KIND_UNSIGNED, "..?", allocate_on_stack, NULL, 0, NULL},
    {"stacksave", KIND_UNSIGNED, ".", save_stack, NULL, 0, NULL},
    {"stackrestore", KIND_UNSIGNED, ".", restore_stack, NULL, 0, NULL},
    {"nanosleep", KIND_UNSIGNED, ".", sleep_briefly, NULL, 0, NULL},
    {0},
};
