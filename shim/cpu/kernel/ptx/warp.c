/* What threads do together: shuffles, votes, reductions and barriers. */
#include "cpu/kernel/ptx/translator.h"

static value active_lanes(struct translator *t) {
    return emit(
        t, (struct instruction){.op = OP_ACTIVE_LANES, .type = TYPE_U32, .out = {new_register(t, TYPE_U32)}});
}

/* Before .sync, an instruction took whichever lanes were active. */
static value read_members(struct translator *t, int operand) {
    return has(t, ".sync") ? read_operand(t, operand, ".b32") : active_lanes(t);
}

static value collective(struct translator *t, enum op op, enum type type, unsigned mode, value members,
                        value given) {
    return emit(t, (struct instruction){.op = op,
                                        .type = type,
                                        .mode = mode,
                                        .out = {new_register(t, TYPE_U32)},
                                        .in = {members, given}});
}

static value ballot(struct translator *t, value members, value predicate) {
    return collective(t, OP_BALLOT, TYPE_PRED, 0, members, predicate);
}

static void get_active_mask(struct translator *t) {
    write_term(t, plain_term(t, 0), TYPE_U32, active_lanes(t));
}

static void shuffle(struct translator *t) {
    bool tells_range = t->statement.operands->shape == OPERAND_PAIR;
    struct instruction instruction = {
        .op = OP_SHUFFLE,
        .type = TYPE_U32,
        .mode = require(t, ".up .down .bfly .idx"),
        .out = {new_register(t, TYPE_U32), tells_range ? new_register(t, TYPE_PRED) : 0},
        .in = {read_members(t, 4), read_operand(t, 1, ".b32"), read_operand(t, 2, ".b32"),
               read_operand(t, 3, ".b32")}};
    emit(t, instruction);
    write_results(t, TYPE_U32, instruction.out[0], instruction.out[1]);
}

static value nobody(struct translator *t, value members, value predicate) {
    return compare_constant(t, EQUAL, TYPE_U32, ballot(t, members, predicate), 0);
}

static void vote(struct translator *t) {
    enum { BALLOT, ANY, ALL, UNIFORM };
    int mode = require(t, ".ballot .any .all .uni");
    value members = read_members(t, 2), predicate = read_operand(t, 1, ".pred");
    value result = mode == BALLOT ? ballot(t, members, predicate)
                   : mode == ANY  ? invert(t, nobody(t, members, predicate))
                                  : nobody(t, members, invert(t, predicate));
    if (mode == UNIFORM)
        result = binary(t, OP_OR, TYPE_PRED, result, nobody(t, members, predicate));
    write_term(t, plain_term(t, 0), TYPE_U32, result);
}

static void match(struct translator *t) {
    value members = read_members(t, 2), given = read_as(t, plain_term(t, 1), type_at(t, 0));
    value same = collective(t, OP_MATCH, type_at(t, 0)->held_as, 0, members, given), unanimous = 0;
    if (require(t, ".any .all")) {
        unanimous = compare(t, EQUAL, TYPE_U32, same, ballot(t, members, constant(t, TYPE_PRED, 1)));
        same = choose(t, unanimous, same, constant(t, TYPE_U32, 0));
    }
    write_results(t, TYPE_U32, same, unanimous);
}

static void reduce(struct translator *t) {
    static const enum op ops[] = {OP_ADD, OP_MIN, OP_MAX, OP_AND, OP_OR, OP_XOR};
    enum op op = ops[require(t, ".add .min .max .and .or .xor")];
    if (type_at(t, 0)->bits != 32)
        unsupported(t);
    value members = read_members(t, 2), given = read_operand(t, 1, ".b32");
    write_term(t, plain_term(t, 0), TYPE_U32,
               collective(t, OP_REDUCE, type_at(t, 0)->held_as, op, members, given));
}

static void barrier(struct translator *t) {
    if (has(t, ".warp")) {
        ballot(t, read_members(t, 0), constant(t, TYPE_PRED, 1));
        return;
    }
    value threads = t->statement.operand_count > 1 ? read_operand(t, 1, ".u32") : 0;
    emit(t, (struct instruction){.op = OP_BARRIER,
                                 .mode = require(t, ".sync .arrive"),
                                 .in = {read_operand(t, 0, ".u32"), threads}});
}

static void reducing_barrier(struct translator *t) {
    enum { COUNT, ALL, ANY };
    require(t, ".red");
    int mode = require(t, ".popc .and .or"), last = t->statement.operand_count - 1;
    value predicate = read_operand(t, last, ".pred"), threads = last > 2 ? read_operand(t, 2, ".u32") : 0;
    value count = emit(t, (struct instruction){.op = OP_BARRIER,
                                               .out = {new_register(t, TYPE_U32)},
                                               .in = {read_operand(t, 1, ".u32"), threads,
                                                      mode == ALL ? invert(t, predicate) : predicate}});
    value result =
        mode == COUNT ? count : compare_constant(t, mode == ALL ? EQUAL : GREATER, TYPE_U32, count, 0);
    write_term(t, plain_term(t, 0), TYPE_U32, result);
}

const struct form warp_forms[] = {
    {"activemask", KIND_BITS, ".", get_active_mask, NULL, 0, NULL},
    {"shfl", KIND_BITS, "....?", shuffle, NULL, 0, NULL},
    {"vote", KIND_BITS | KIND_PRED, "..?", vote, NULL, 0, NULL},
    {"match", KIND_BITS, "...", match, NULL, 0, NULL},
    {"redux", KIND_BITS | KIND_INTEGER, "...", reduce, NULL, 0, NULL},
    {"bar", KIND_NONE, ".?", barrier, NULL, 0, ".cta"},
    {"barrier", KIND_NONE, ".?", barrier, NULL, 0, ".cta .aligned"},
    {"bar", KIND_UNSIGNED | KIND_PRED, "...?", reducing_barrier, NULL, 0, ".cta"},
    {"barrier", KIND_UNSIGNED | KIND_PRED, "...?", reducing_barrier, NULL, 0, ".cta .aligned"},
    {0},
};
