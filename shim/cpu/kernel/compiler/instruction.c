/* Hands each instruction to its writer, and writes the simplest itself. */
#include "cpu/kernel/compiler/writer.h"

static uint32_t gangs_in_row(const struct plan *plan) {
    return (plan->row_length + plan->width - 1) / plan->width;
}

ll_value first_x_of_gang(struct writer *w) {
    return ll_with(w->ll, "mul", ll_with(w->ll, "urem", w->gang, gangs_in_row(w->plan)), w->plan->width);
}

static ll_value row_of_gang(struct writer *w) {
    return ll_with(w->ll, "udiv", w->gang, gangs_in_row(w->plan));
}

static ll_value first_thread_of_gang(struct writer *w) {
    if (w->plan->row_length % w->plan->width == 0)
        return ll_with(w->ll, "mul", w->gang, w->plan->width);
    return ll_binary(w->ll, "add", ll_with(w->ll, "mul", row_of_gang(w), w->plan->row_length),
                     first_x_of_gang(w));
}

ll_value ask(struct writer *w, enum service service, const int64_t *site, uint32_t length, ll_value base,
             ll_value row) {
    ll_value function =
        ll_load(w->ll, ll_scalar(LL_I64),
                in_frame(w, offsetof(struct frame, services) + service * sizeof(void *)), false);
    ll_value arguments[] = {w->frame, ll_table(w->ll, site, length), w->lanes, first_thread_of_gang(w), base,
                            row};
    return ll_call(w->ll, function, LENGTH(arguments), arguments);
}

ll_value ask_for(struct writer *w, enum service service, const struct instruction *instruction) {
    int64_t origin = w->plan->origins[instruction - w->plan->code];
    return ask(w, service, &origin, 1, ll_i64(0), ll_i64(0));
}

void stop_if_faulted(struct writer *w, ll_value answer) {
    ll_jump_if(w->ll, ll_test(w->ll, "ne", answer, 0), LL_RARELY, w->leave);
}

static void write_thread_index(struct writer *w, value out, unsigned axis) {
    const uint32_t *shape = w->plan->specialization->shape;
    if (shape[axis] == 1) {
        write_regular(w, out, ll_i32(0), 0);
    } else if (w->plan->in_rows) {
        ll_value index =
            axis ? ll_with(w->ll, axis == 1 ? "urem" : "udiv", row_of_gang(w), shape[1]) : first_x_of_gang(w);
        write_regular(w, out, index, !axis);
    } else {
        uint32_t below = axis == 0 ? 1 : axis == 1 ? shape[0] : shape[0] * shape[1];
        ll_value threads = spread_out(w, first_thread_of_gang(w), 1);
        write_varying(w, out, ll_with(w->ll, "urem", ll_with(w->ll, "udiv", threads, below), shape[axis]));
    }
}

static void write_special(struct writer *w, const struct instruction *instruction) {
    struct ll *ll = w->ll;
    enum special which = instruction->mode;
    value out = instruction->out[0];
    if (special_is_time(which))
        ask_for(w, SERVICE_CLOCK, instruction);
    if (which < SPECIAL_BLOCK_SHAPE) {
        write_thread_index(w, out, which);
    } else if (which < SPECIAL_BLOCK) {
        write_regular(w, out, ll_i32(w->plan->specialization->shape[which - SPECIAL_BLOCK_SHAPE]), 0);
    } else if (which < SPECIAL_GRID_SHAPE) {
        size_t offset = offsetof(struct block, index) + (which - SPECIAL_BLOCK) * sizeof(uint32_t);
        write_regular(w, out, ll_load(ll, ll_scalar(LL_I32), ll_with(ll, "add", w->block, offset), false), 0);
    } else if (which == SPECIAL_LANE || which == SPECIAL_WARP) {
        write_regular(w, out, which == SPECIAL_LANE ? ll_i32(0) : w->gang, which == SPECIAL_LANE);
    } else if (which == SPECIAL_STACK) {
        uint32_t bytes = stack_bytes_of(w->plan);
        write_regular(w, out, ll_with(ll, "mul", first_thread_of_gang(w), bytes), bytes);
    } else {
        ll_value place = in_frame(w, offsetof(struct frame, specials) + which * sizeof(uint64_t));
        write_regular(w, out, ll_load(ll, ll_scalar(element_of_value(w, out)), place, false), 0);
    }
}

static void write_argument(struct writer *w, const struct instruction *instruction) {
    struct ll *ll = w->ll;
    size_t window =
        offsetof(struct frame, specials) + (SPECIAL_WINDOW_START + SPACE_ARGUMENTS) * sizeof(uint64_t);
    ll_value place =
        ll_with(ll, "add", ll_load(ll, ll_scalar(LL_I64), in_frame(w, window), false), instruction->offset);
    ll_value bits = ll_load(ll, ll_scalar(ll_integer_of(instruction->width)), place, false);
    write_regular(
        w, instruction->out[0],
        ll_resize(ll, bits, element_of_value(w, instruction->out[0]), type_is_signed(instruction->type)), 0);
}

static void write_service(struct writer *w, enum service service, const struct instruction *instruction) {
    for (int i = 0; i < 3 && instruction->in[i]; i++)
        ll_store(w->ll, read_lanes(w, instruction->in[i]), frame_row(w, ROW_OF_OPERANDS + i), false);
    stop_if_faulted(w, ask_for(w, service, instruction));
}

/* Barriers, branches and exits belong to their sections. */
void write_instruction(struct writer *w, uint32_t address) {
    const struct instruction *instruction = &w->plan->code[address];
    w->address = address;
    if (op_is_pure(instruction->op)) {
        write_pure(w, instruction);
        return;
    }
    catch_up(w, instruction);
    switch (instruction->op) {
    case OP_SPECIAL: write_special(w, instruction); break;
    case OP_ARGUMENT: write_argument(w, instruction); break;
    case OP_ACTIVE_LANES: write_regular(w, instruction->out[0], w->lanes, 0); break;
    case OP_LOAD:
    case OP_STORE:
    case OP_ATOMIC: write_access(w, instruction); break;
    case OP_COPY: write_service(w, SERVICE_COPY, instruction); break;
    case OP_BUILTIN: write_service(w, SERVICE_BUILTIN, instruction); break;
    case OP_TRAP: write_service(w, SERVICE_TRAP, instruction); break;
    case OP_FENCE: ll_fence(w->ll, instruction->mode == FENCE_SEQUENTIAL ? "seq_cst" : "acq_rel"); break;
    case OP_BARRIER: write_regular(w, instruction->out[0], ll_get(w->ll, w->tally), 0); break;
    default:
        if (op_is_collective(instruction->op))
            write_collective(w, instruction);
        break;
    }
}
