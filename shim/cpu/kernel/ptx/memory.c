/* Loads, stores, atomics, fences, address conversions and asynchronous copies, which here end at once. */
#include "cpu/kernel/ptx/translator.h"

#define SCOPES ".cta .cluster .gpu .sys"
#define CACHE_HINTS                                                                                          \
    ".weak .mmio .ca .cg .cs .lu .nc .wb .wt .L1::evict_normal .L1::evict_unchanged .L1::evict_first "       \
    ".L1::evict_last "                                                                                       \
    ".L1::no_allocate .L2::cache_hint .L2::64B .L2::128B .L2::256B " SCOPES

static enum space read_space(struct translator *t) {
    static const uint8_t spaces[] = {SPACE_GENERIC, SPACE_GLOBAL, SPACE_GLOBAL,    SPACE_SHARED,
                                     SPACE_SHARED,  SPACE_LOCAL,  SPACE_ARGUMENTS, SPACE_LOCAL};
    if (has(t, ".param"))
        return t->body->symbol->kind == SYMBOL_KERNEL ? SPACE_ARGUMENTS : SPACE_LOCAL;
    return spaces[1 + which(t, ".global .const .shared .shared::cta .local .param::entry .param::func")];
}

/* An instruction that has only its space and address. A variable knows its own space best. */
static struct instruction access_to(struct translator *t, int index, enum space space) {
    const struct operand *operand = &t->statement.operands[index];
    if (index >= t->statement.operand_count || operand->shape != OPERAND_ADDRESS)
        malformed(t, "it lacks an address");
    const struct term *term = operand->terms;
    if (term->kind == TERM_PLACE)
        return (struct instruction){
            .space = term->place.space, .in = {term->place.base}, .offset = term->place.offset};
    value base = term->kind == TERM_REGISTER ? term->value : read_bits(t, term, ptx_type_named(".u64"));
    return (struct instruction){
        .space = space, .in = {resize(t, address_type(space), base)}, .offset = operand->displacement};
}

static void fence(struct translator *t, enum fence strength) {
    emit(t, (struct instruction){.op = OP_FENCE, .mode = strength, .polls = true});
}

static const struct operand *shape_transfer(struct translator *t, struct instruction *access, int data) {
    if (!t->statement.type_count)
        split_128_bits(t);
    const struct ptx_type *type = type_at(t, 0);
    const struct operand *operand = &t->statement.operands[data];
    access->type = type->kind == KIND_SIGNED ? type->held_as : unsigned_type(size_of_type(type->held_as));
    access->width = type->bits / 8;
    access->count = has(t, ".v2 .b128") ? 2 : has(t, ".v4") ? 4 : 1;
    if (operand->shape > OPERAND_VECTOR || operand->count != access->count)
        malformed(t, "its vector has the wrong length");
    if (access->width * access->count > 16)
        unsupported(t);
    return operand;
}

static void load_arguments(struct translator *t, struct instruction access, const struct operand *to) {
    if ((uint64_t)access.offset >= t->argument_bytes || access.offset % (access.width * access.count))
        malformed(t, "it reads outside the parameters, or is misaligned");
    for (int i = 0; i < access.count; i++) {
        value result = emit(t, (struct instruction){.op = OP_ARGUMENT,
                                                    .type = access.type,
                                                    .width = access.width,
                                                    .offset = access.offset + i * access.width,
                                                    .out = {new_register(t, access.type)}});
        write_term(t, &to->terms[i], access.type, result);
    }
}

static void load(struct translator *t) {
    struct instruction access = access_to(t, 1, read_space(t));
    const struct operand *to = shape_transfer(t, &access, 0);
    if (access.space == SPACE_ARGUMENTS && t->statement.operands[1].terms->kind == TERM_PLACE) {
        load_arguments(t, access, to);
        return;
    }
    access.op = OP_LOAD;
    access.polls = has(t, ".volatile .relaxed .acquire .cv");
    for (int i = 0; i < access.count; i++)
        access.out[i] = new_register(t, access.type);
    emit(t, access);
    for (int i = 0; i < access.count; i++)
        write_term(t, &to->terms[i], access.type, access.out[i]);
    if (has(t, ".acquire"))
        fence(t, FENCE_ACQUIRE_RELEASE);
}

static void store(struct translator *t) {
    struct instruction access = access_to(t, 0, read_space(t));
    const struct operand *from = shape_transfer(t, &access, 1);
    if (access.space == SPACE_ARGUMENTS)
        malformed(t, "it writes to a kernel's parameter");
    access.op = OP_STORE;
    for (int i = 0; i < access.count; i++)
        access.in[1 + i] = read_bits(t, &from->terms[i], type_at(t, 0));
    if (has(t, ".release"))
        fence(t, FENCE_ACQUIRE_RELEASE);
    emit(t, access);
}

static value emit_atomic(struct translator *t, struct instruction access, enum type type) {
    access.op = OP_ATOMIC;
    access.type = type;
    access.count = 1;
    access.out[0] = new_register(t, type);
    return emit(t, access);
}

static value update(struct translator *t, int address, bool polls) {
    const struct ptx_type *type = type_at(t, 0);
    struct instruction access = access_to(t, address, read_space(t));
    access.mode = require(t, ".add .min .max .and .or .xor .inc .dec .exch .cas");
    if (type->kind & KIND_REAL ? access.mode != ATOMIC_ADD
                               : type->bits < 32 && access.mode != ATOMIC_COMPARE_EXCHANGE)
        unsupported(t);
    if (type->bits < 16 || (type->kind == KIND_SMALL_FLOAT && type->format > FORMAT_BF16))
        unsupported(t);
    access.in[1] = read_as(t, plain_term(t, address + 1), type);
    if (access.mode == ATOMIC_COMPARE_EXCHANGE)
        access.in[2] = read_as(t, plain_term(t, address + 2), type);
    if (type->kind == KIND_SMALL_FLOAT)
        access.mode = type->format == FORMAT_F16 ? ATOMIC_ADD_F16 : ATOMIC_ADD_BF16;
    access.width = type->bits / 8;
    access.polls = polls;
    return emit_atomic(t, access, type->held_as);
}

static void atomic(struct translator *t) {
    write_term(t, plain_term(t, 0), type_at(t, 0)->held_as, update(t, 1, true));
}

static void reduce(struct translator *t) {
    update(t, 0, false);
}

static void order_memory(struct translator *t) {
    fence(t, has(t, ".acq_rel .acquire .release") ? FENCE_ACQUIRE_RELEASE : FENCE_SEQUENTIAL);
}

static value convert_address(struct translator *t, const value *in) {
    enum space space = read_space(t);
    if (space == SPACE_GENERIC || (space == SPACE_GLOBAL && t->type != TYPE_U64))
        unsupported(t);
    enum op op = has(t, ".to") ? OP_SUBTRACT : OP_ADD;
    return space == SPACE_GLOBAL ? in[0]
                                 : binary(t, op, TYPE_U64, in[0], special(t, SPECIAL_WINDOW_START + space));
}

static value is_within(struct translator *t, value address, enum space space) {
    value offset = binary(t, OP_SUBTRACT, TYPE_U64, address, special(t, SPECIAL_WINDOW_START + space));
    return compare(t, LESS, TYPE_U64, offset, special(t, SPECIAL_WINDOW_SIZE + space));
}

static void test_space(struct translator *t) {
    enum space space = read_space(t);
    if (space == SPACE_GENERIC || has(t, ".const"))
        unsupported(t);
    value address = read_operand(t, 1, ".u64");
    value result = space != SPACE_GLOBAL
                       ? is_within(t, address, space)
                       : invert(t, binary(t, OP_OR, TYPE_PRED, is_within(t, address, SPACE_SHARED),
                                          is_within(t, address, SPACE_LOCAL)));
    write_term(t, plain_term(t, 0), TYPE_PRED, result);
}

static value address_of(struct translator *t, struct instruction access) {
    return with_constant(t, OP_ADD, address_type(access.space), access.in[0], access.offset);
}

static struct instruction access_to_mbarrier(struct translator *t, int operand) {
    struct instruction access = access_to(t, operand, read_space(t));
    access.type = TYPE_U64;
    access.width = 8;
    access.count = 1;
    return access;
}

static value arrive(struct translator *t, int operand, value decrease) {
    struct instruction access = access_to_mbarrier(t, operand);
    access.mode = ATOMIC_ARRIVE;
    access.in[1] = decrease;
    return emit_atomic(t, access, TYPE_U64);
}

static value in_both_counts(struct translator *t, value count) {
    return with_constant(t, OP_MULTIPLY, TYPE_U64, count, 1 + (1 << MBARRIER_COUNT_BITS));
}

static value has_phase_ended(struct translator *t) {
    struct instruction access = access_to_mbarrier(t, 1);
    access.op = OP_LOAD;
    access.polls = true;
    access.out[0] = new_register(t, TYPE_U64);
    value phase = has(t, ".parity") ? with_constant(t, OP_SHIFT_LEFT, TYPE_U64,
                                                    resize(t, TYPE_U64, read_operand(t, 2, ".u32")), 63)
                                    : read_operand(t, 2, ".u64");
    return compare_constant(t, LESS, TYPE_S64, binary(t, OP_XOR, TYPE_U64, emit(t, access), phase), 0);
}

static void use_mbarrier(struct translator *t) {
    enum { INIT, INVALIDATE, ARRIVE, ARRIVE_AND_DROP, PENDING_COUNT };
    int action = require(t, ".init .inval .arrive .arrive_drop .pending_count .test_wait .try_wait");
    value result;
    if (action <= INVALIDATE) {
        struct instruction access = access_to_mbarrier(t, 0);
        value count = action == INIT ? read_operand(t, 1, ".u32") : constant(t, TYPE_U32, 0);
        access.op = OP_STORE;
        access.in[1] = in_both_counts(t, resize(t, TYPE_U64, count));
        emit(t, access);
        return;
    }
    if (action <= ARRIVE_AND_DROP) {
        value count = t->statement.operand_count > 2 ? read_operand(t, 2, ".u32") : constant(t, TYPE_U32, 1);
        count = resize(t, TYPE_U64, count);
        result = arrive(t, 1, action == ARRIVE ? count : in_both_counts(t, count));
    } else if (action == PENDING_COUNT) {
        result = extend(t, TYPE_U32, resize(t, TYPE_U32, read_operand(t, 1, ".u64")), MBARRIER_COUNT_BITS);
    } else {
        result = has_phase_ended(t);
    }
    write_term(t, plain_term(t, 0), TYPE_U32, result);
}

void move_words(struct translator *t, struct instruction to, struct instruction from, unsigned bytes) {
    from.op = OP_LOAD;
    to.op = OP_STORE;
    to.type = from.type = bytes == 8 ? TYPE_U64 : TYPE_U32;
    to.width = from.width = bytes == 8 ? 8 : 4;
    to.count = from.count = bytes / to.width;
    for (int i = 0; i < to.count; i++)
        to.in[1 + i] = from.out[i] = new_register(t, from.type);
    emit(t, from);
    emit(t, to);
}

static void copy_to_shared(struct translator *t) {
    require(t, ".shared .shared::cta");
    require(t, ".global");
    struct instruction to = access_to(t, 0, SPACE_SHARED), from = access_to(t, 1, SPACE_GLOBAL);
    const struct term *size = plain_term(t, 2);
    if (size->kind != TERM_LITERAL || size->literal.bits > 16)
        malformed(t, "its size is not a small constant");
    value present = constant(t, TYPE_U32, size->literal.bits);
    if (t->statement.operand_count - has(t, ".L2::cache_hint") > 3) {
        const struct term *term = plain_term(t, 3);
        bool is_ignore_flag = term->kind == TERM_REGISTER && size_of(t, term->value) == SIZE_PRED;
        present = is_ignore_flag ? choose(t, read_operand(t, 3, ".pred"), constant(t, TYPE_U32, 0), present)
                                 : read_operand(t, 3, ".u32");
    } else if (size->literal.bits == 4 || size->literal.bits == 8 || size->literal.bits == 16) {
        move_words(t, to, from, size->literal.bits);
        return;
    }
    emit(t, (struct instruction){.op = OP_COPY,
                                 .space = to.space,
                                 .source = from.space,
                                 .offset = size->literal.bits,
                                 .in = {address_of(t, to), address_of(t, from), present}});
}

static void copy_asynchronously(struct translator *t) {
    require(t, ".async");
    if (has(t, ".ca .cg"))
        copy_to_shared(t);
    else
        require(t, ".commit_group .wait_group .wait_all");
}

/* Without .noinc the pending count rises and, as the copies have ended, falls again. */
static void arrive_after_copies(struct translator *t) {
    require(t, ".mbarrier");
    arrive(t, 0, constant(t, TYPE_U64, has(t, ".noinc")));
}

static void hint(struct translator *t) {
    t->statement.understood = ~0u;
}

static void create_policy(struct translator *t) {
    hint(t);
    write_term(t, plain_term(t, 0), TYPE_U64, constant(t, TYPE_U64, 0));
}

#define ORDERS ".relaxed .acquire .release .acq_rel "

const struct form memory_forms[] = {
    {"ld", KIND_DATA | KIND_NONE, "..?", load, NULL, 0, CACHE_HINTS},
    {"ldu", KIND_DATA, "..", load, NULL, 0, NULL},
    {"st", KIND_DATA | KIND_NONE, "..?", store, NULL, 0, ".volatile .relaxed " CACHE_HINTS},
    {"cvta", KIND_UNSIGNED, "TT", translate_exact, convert_address, 0, NULL},
    {"isspacep", KIND_NONE, "..", test_space, NULL, 0, NULL},
    {"atom", KIND_DATA, "...?", atomic, NULL, 0, ".noftz .L2::cache_hint " ORDERS SCOPES},
    {"red", KIND_DATA, "..?", reduce, NULL, 0, ".noftz .L2::cache_hint " ORDERS SCOPES},
    {"membar", KIND_NONE, "", order_memory, NULL, 0, ".gl .proxy .alias " SCOPES},
    {"fence", KIND_NONE, "", order_memory, NULL, 0, ".sc .proxy .alias " SCOPES},
    {"mbarrier", KIND_BITS, ".???", use_mbarrier, NULL, 0, ".noComplete " ORDERS SCOPES},
    {"cp", KIND_NONE, "?????", copy_asynchronously, NULL, 0, CACHE_HINTS},
    {"cp", KIND_BITS, ".", arrive_after_copies, NULL, 0, ".async .arrive"},
    {"prefetch", KIND_NONE, ".", hint, NULL, 0, NULL},
    {"prefetchu", KIND_NONE, ".", hint, NULL, 0, NULL},
    {"applypriority", KIND_NONE, "..", hint, NULL, 0, NULL},
    {"discard", KIND_NONE, "..", hint, NULL, 0, NULL},
    {"pmevent", KIND_NONE, ".", hint, NULL, 0, NULL},
    {"griddepcontrol", KIND_NONE, "", hint, NULL, 0, NULL},
    {"createpolicy", KIND_BITS, ".???", create_policy, NULL, 0, NULL},
    {0},
};
