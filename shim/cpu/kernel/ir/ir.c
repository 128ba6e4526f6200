#include "cpu/kernel/ir/ir.h"

static const char *const signatures[OP_COUNT] = {
    [OP_MOVE] = "TT",
    [OP_ADD] = "TTT",
    [OP_SUBTRACT] = "TTT",
    [OP_MULTIPLY] = "TTT",
    [OP_MULTIPLY_ADD] = "TTTT",
    [OP_MULTIPLY_HIGH] = "TTT",
    [OP_MULTIPLY_WIDE] = "WTT",
    [OP_DIVIDE] = "TTT",
    [OP_REMAINDER] = "TTT",
    [OP_MIN] = "TTT",
    [OP_MAX] = "TTT",
    [OP_NEGATE] = "TT",
    [OP_ABS] = "TT",
    [OP_AND] = "TTT",
    [OP_OR] = "TTT",
    [OP_XOR] = "TTT",
    [OP_SHIFT_LEFT] = "TTu",
    [OP_SHIFT_RIGHT] = "TTu",
    [OP_SELECT] = "TTTp",
    [OP_COMPARE] = "pTT",
    [OP_CONVERT] = "TS",
    [OP_ROUND] = "TT",
    [OP_SQRT] = "TT",
    [OP_FLUSH] = "TT",
    [OP_POPCOUNT] = "uT",
    [OP_LEADING_ZEROS] = "uT",
    [OP_REVERSE_BITS] = "TT",
    [OP_PERMUTE_BYTES] = "uuuu",
    [OP_FIND_NTH_BIT] = "uuuu",
    [OP_NARROW] = "uT",
    [OP_WIDEN] = "Tu",
};

const char *op_signature(enum op op) {
    return signatures[op];
}

enum type operand_type(const struct instruction *instruction, char letter) {
    switch (letter) {
    case 'T': return instruction->type;
    case 'S': return instruction->source;
    case 'W': return type_is_signed(instruction->type) ? TYPE_S64 : TYPE_U64;
    case 'p': return TYPE_PRED;
    default: return TYPE_U32;
    }
}
