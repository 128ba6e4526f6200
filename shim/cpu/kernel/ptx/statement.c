/* Reads one instruction, finds its form, and gives the form's code its modifiers and operands.
 * A modifier that nothing asked about makes the instruction unsupported, so none is ever dropped silently. */
#include "cpu/kernel/ptx/translator.h"

#include <inttypes.h>
#include <string.h>

void unsupported(const struct translator *t) {
    const struct statement *statement = &t->statement;
    give_up(PROBLEM_UNSUPPORTED, "the instruction %.*s (line %" PRIu32 " of the PTX)",
            token_width(statement->text), statement->text.text, statement->line);
}

void malformed(const struct translator *t, const char *why) {
    const struct statement *statement = &t->statement;
    give_up(PROBLEM_INVALID, "%.*s on line %" PRIu32 " of the PTX is wrong: %s", token_width(statement->text),
            statement->text.text, statement->line, why);
}

int which(struct translator *t, const char *modifiers) {
    struct statement *statement = &t->statement;
    for (unsigned i = 0; i < statement->modifier_count; i++) {
        int index = token_among(statement->modifiers[i], modifiers);
        if (index >= 0) {
            statement->understood |= 1u << i;
            return index;
        }
    }
    return -1;
}

bool has(struct translator *t, const char *modifier) {
    return which(t, modifier) >= 0;
}

int require(struct translator *t, const char *modifiers) {
    int index = which(t, modifiers);
    if (index < 0)
        unsupported(t);
    return index;
}

const struct ptx_type *type_at(const struct translator *t, int index) {
    if (index >= t->statement.type_count)
        unsupported(t);
    return t->statement.types[index];
}

const struct term *plain_term(const struct translator *t, int operand) {
    if (operand >= t->statement.operand_count || t->statement.operands[operand].shape != OPERAND_PLAIN)
        malformed(t, "an operand is missing or has the wrong shape");
    return t->statement.operands[operand].terms;
}

value read_bits(struct translator *t, const struct term *term, const struct ptx_type *type) {
    value bits;
    switch (term->kind) {
    case TERM_REGISTER:
        bits = term->value;
        if (size_of(t, bits) == SIZE_32 && type->bits == 64)
            malformed(t, "a register is too narrow");
        break;
    case TERM_LITERAL: bits = constant(t, type->held_as, literal_as(term->literal, type)); break;
    case TERM_FUNCTION: bits = constant(t, TYPE_U64, term->function->address); break;
    case TERM_SPECIAL: bits = read_special_register(t, term); break;
    case TERM_PLACE:
        bits =
            with_constant(t, OP_ADD, address_type(term->place.space), term->place.base, term->place.offset);
        break;
    default: malformed(t, "it reads _");
    }
    bits = resize(t, type->held_as, bits);
    return term->negated ? invert(t, bits) : bits;
}

value read_as(struct translator *t, const struct term *term, const struct ptx_type *type) {
    value bits = read_bits(t, term, type);
    return type->kind & (KIND_BITS | KIND_INTEGER) ? extend(t, type->held_as, bits, type->bits) : bits;
}

value read_operand(struct translator *t, int operand, const char *type_name) {
    return read_as(t, plain_term(t, operand), ptx_type_named(type_name));
}

void write_term(struct translator *t, const struct term *term, enum type type, value result) {
    if (term->kind == TERM_SINK)
        return;
    if (term->kind != TERM_REGISTER)
        malformed(t, "it writes to something other than a register");
    if (size_of(t, term->value) == SIZE_64 && size_of(t, result) == SIZE_32)
        result = convert(t, TYPE_U64, type_is_signed(type) ? TYPE_S32 : TYPE_U32, result);
    if (size_of(t, term->value) != size_of(t, result))
        malformed(t, "the result does not fit its register");
    struct instruction *last = &t->body->code.instructions[t->body->code.count - 1];
    for (int i = 0; i < MAX_OUTPUTS && result >= t->statement.first_temporary; i++)
        if (last->out[i] == result) {
            last->out[i] = term->value;
            return;
        }
    enum type plain = unsigned_type(size_of(t, result));
    emit(t, (struct instruction){.op = OP_MOVE, .type = plain, .out = {term->value}, .in = {result}});
}

void write_results(struct translator *t, enum type type, value first, value second) {
    const struct operand *results = t->statement.operands;
    write_term(t, results->shape == OPERAND_PAIR ? results->terms : plain_term(t, 0), type, first);
    if (results->shape == OPERAND_PAIR && !second)
        unsupported(t);
    if (results->shape == OPERAND_PAIR)
        write_term(t, &results->terms[1], TYPE_PRED, second);
}

void split_128_bits(struct translator *t) {
    struct statement *statement = &t->statement;
    require(t, ".b128");
    statement->types[statement->type_count++] = ptx_type_named(".b64");
    for (struct operand *operand = statement->operands;
         operand < statement->operands + statement->operand_count; operand++)
        if (operand->shape == OPERAND_PLAIN && operand->terms->upper) {
            operand->terms[operand->count++] =
                (struct term){.kind = TERM_REGISTER, .value = operand->terms->upper};
            operand->shape = OPERAND_VECTOR;
        }
}

static const struct ptx_type *type_of_letter(struct translator *t, char letter) {
    const struct ptx_type *type = type_at(t, letter == 'S');
    if (letter == 'W' && has(t, ".wide") && type->bits < 64)
        return ptx_type_named((const char *[]){".u32", ".s32", ".u64",
                                               ".s64"}[2 * (type->bits == 32) + (type->kind == KIND_SIGNED)]);
    return letter == 'u' ? ptx_type_named(".u32") : letter == 'p' ? ptx_type_named(".pred") : type;
}

void translate_exact(struct translator *t) {
    const struct form *form = t->statement.form;
    value in[MAX_OPERANDS] = {0};
    for (int i = 1; form->operands[i]; i++)
        in[i - 1] = read_as(t, plain_term(t, i), type_of_letter(t, form->operands[i]));
    t->type = type_at(t, 0)->held_as;
    write_term(t, plain_term(t, 0), t->type, form->compute(t, in));
}

value compute_op(struct translator *t, const value *in) {
    return emit(t, (struct instruction){.op = t->statement.form->op,
                                        .type = t->type,
                                        .rounding = t->rounding,
                                        .flushes = t->flushes,
                                        .in = {in[0], in[1], in[2]}});
}

static void read_modifiers(struct translator *t) {
    struct statement *statement = &t->statement;
    bool too_many = false;
    while (t->lexer.token.kind == TOKEN_DOTTED) {
        struct token word = lexer_take(&t->lexer);
        statement->text.length = word.text + word.length - statement->text.text;
        const struct ptx_type *type = ptx_type_of(word);
        if (type && statement->type_count < MAX_TYPES)
            statement->types[statement->type_count++] = type;
        else if (statement->modifier_count < MAX_MODIFIERS)
            statement->modifiers[statement->modifier_count++] = word;
        else
            too_many = true;
    }
    if (too_many)
        unsupported(t);
}

static const struct form *find_form(const struct translator *t, struct token name) {
    static const struct form *const tables[] = {integer_forms,    memory_forms,  real_forms, conversion_forms,
                                                comparison_forms, control_forms, warp_forms, video_forms};
    unsigned kind = t->statement.type_count ? t->statement.types[0]->kind : KIND_NONE;
    for (size_t i = 0; i < LENGTH(tables); i++)
        for (const struct form *form = tables[i]; form->name; form++)
            if (form->kinds & kind && *form->name == *name.text && token_is(name, form->name))
                return form;
    unsupported(t);
}

static void parse_operand(struct translator *t, struct operand *operand) {
    struct lexer *lexer = &t->lexer;
    operand->count = 0;
    operand->shape = lexer_accept(lexer, "{")   ? OPERAND_VECTOR
                     : lexer_accept(lexer, "[") ? OPERAND_ADDRESS
                                                : OPERAND_PLAIN;
    do {
        if (operand->count == LENGTH(operand->terms))
            unsupported(t);
        operand->terms[operand->count++] = read_term(t);
    } while (operand->shape == OPERAND_VECTOR && lexer_accept(lexer, ","));
    if (operand->shape == OPERAND_VECTOR) {
        lexer_expect(lexer, "}");
        if (operand->count == 1)
            operand->shape = OPERAND_PLAIN;
    } else if (operand->shape == OPERAND_ADDRESS) {
        operand->displacement = lexer_displacement(lexer);
        lexer_expect(lexer, "]");
    } else if (lexer_accept(lexer, "|")) {
        operand->shape = OPERAND_PAIR;
        operand->terms[operand->count++] = read_term(t);
    }
}

static void parse_operands(struct translator *t) {
    struct statement *statement = &t->statement;
    const char *letters = statement->form->operands;
    while (!token_is(t->lexer.token, ";")) {
        if (!letters[statement->operand_count] ||
            t->lexer.token.kind == TOKEN_DOTTED) /* such as a selector */
            unsupported(t);
        if (statement->operand_count)
            lexer_expect(&t->lexer, ",");
        parse_operand(t, &statement->operands[statement->operand_count++]);
    }
    if (letters[statement->operand_count] && letters[statement->operand_count] != '?')
        malformed(t, "it lacks an operand");
}

/* `name` has been taken, and is "@" if the instruction has a guard. */
void translate_statement(struct translator *t, struct token name) {
    struct statement *statement = &t->statement;
    statement->line = t->lexer.line;
    statement->text = name;
    statement->modifier_count = statement->understood = statement->type_count = statement->operand_count = 0;
    statement->guard = 0;
    if (token_is(name, "@")) {
        struct term guard = read_term(t);
        statement->guard_wanted = !guard.negated;
        guard.negated = false;
        statement->guard = read_bits(t, &guard, ptx_type_named(".pred"));
        statement->text = name = lexer_name(&t->lexer);
    }
    read_modifiers(t);
    const struct form *form = statement->form = find_form(t, name);
    uint32_t skip = t->body->code.count;
    bool skips = statement->guard && form->op != OP_BRANCH;
    if (skips)
        emit(t, (struct instruction){
                    .op = OP_BRANCH, .mode = !statement->guard_wanted, .in = {statement->guard}});
    if (form->operands)
        parse_operands(t);
    statement->first_temporary = t->linker->value_count;
    t->rounding = ROUND_NEAREST;
    t->flushes = t->lenient = false;
    form->translate(t);
    for (unsigned i = 0; i < statement->modifier_count; i++)
        if (!(statement->understood >> i & 1) &&
            (!form->hints || token_among(statement->modifiers[i], form->hints) < 0))
            unsupported(t);
    lexer_expect(&t->lexer, ";");
    if (skips)
        t->body->code.instructions[skip].target = t->body->code.count;
}
