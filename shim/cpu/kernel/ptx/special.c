/* PTX's special registers. */
#include "cpu/kernel/ptx/translator.h"

struct special_register {
    const char *name;
    enum { WHOLE, AXES, UPPER_HALF, FIXED, LANE_MASK, TOTAL_SHARED, SYSTEM_SHARED } shape;
    unsigned detail; /* an enum special, the fixed value, or the relations of the lanes in the mask */
};

static const struct special_register registers[] = {
    {"%tid", AXES, SPECIAL_THREAD},
    {"%ntid", AXES, SPECIAL_BLOCK_SHAPE},
    {"%ctaid", AXES, SPECIAL_BLOCK},
    {"%nctaid", AXES, SPECIAL_GRID_SHAPE},
    {"%laneid", WHOLE, SPECIAL_LANE},
    {"%warpid", WHOLE, SPECIAL_WARP},
    {"%nwarpid", FIXED, 64},
    {"WARP_SZ", FIXED, WARP_SIZE},
    {"%smid", WHOLE, SPECIAL_PROCESSOR},
    {"%nsmid", WHOLE, SPECIAL_PROCESSOR_COUNT},
    {"%gridid", WHOLE, SPECIAL_GRID_NUMBER},
    {"%lanemask_eq", LANE_MASK, EQUAL},
    {"%lanemask_lt", LANE_MASK, LESS},
    {"%lanemask_le", LANE_MASK, LESS | EQUAL},
    {"%lanemask_gt", LANE_MASK, GREATER},
    {"%lanemask_ge", LANE_MASK, GREATER | EQUAL},
    {"%clock", WHOLE, SPECIAL_CLOCK},
    {"%clock_hi", UPPER_HALF, SPECIAL_CLOCK},
    {"%clock64", WHOLE, SPECIAL_CLOCK},
    {"%globaltimer", WHOLE, SPECIAL_NANOSECONDS},
    {"%globaltimer_lo", WHOLE, SPECIAL_NANOSECONDS},
    {"%globaltimer_hi", UPPER_HALF, SPECIAL_NANOSECONDS},
    {"%envreg0", FIXED, 0},
    {"%envreg1", UPPER_HALF, SPECIAL_GRID_WORKSPACE},
    {"%envreg2", WHOLE, SPECIAL_GRID_WORKSPACE},
    {"%dynamic_smem_size", WHOLE, SPECIAL_DYNAMIC_SHARED_SIZE},
    {"%total_smem_size", TOTAL_SHARED, 0},
    {"%reserved_smem_offset_1", SYSTEM_SHARED, 0},
};

const struct special_register *special_register_named(struct token name) {
    for (size_t i = 0; i < LENGTH(registers); i++)
        if (token_is(name, registers[i].name))
            return &registers[i];
    return NULL;
}

bool special_register_has_axes(const struct special_register *special) {
    return special->shape == AXES;
}

static value lane_mask(struct translator *t, unsigned relations) {
    bool complement = relations & GREATER;
    relations = complement ? ~relations : relations;
    value first = constant(t, TYPE_U32, relations & LESS && relations & EQUAL ? 2 : 1);
    value mask = binary(t, OP_SHIFT_LEFT, TYPE_U32, first, special(t, SPECIAL_LANE));
    if (relations & LESS)
        mask = with_constant(t, OP_SUBTRACT, TYPE_U32, mask, 1);
    return complement ? invert(t, mask) : mask;
}

value read_special_register(struct translator *t, const struct term *term) {
    unsigned detail = term->special->detail;
    switch (term->special->shape) {
    case UPPER_HALF: return with_constant(t, OP_SHIFT_RIGHT, TYPE_U64, special(t, detail), 32);
    case FIXED: return constant(t, TYPE_U32, detail);
    case LANE_MASK: return lane_mask(t, detail);
    case TOTAL_SHARED:
        return binary(t, OP_ADD, TYPE_U32, t->linker->dynamic_shared_start,
                      special(t, SPECIAL_DYNAMIC_SHARED_SIZE));
    case SYSTEM_SHARED: return constant(t, TYPE_U32, system_shared_offset(t->linker));
    default: return special(t, detail + term->axis);
    }
}
