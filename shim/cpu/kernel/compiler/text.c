#include "cpu/kernel/compiler/text.h"

#include <stdarg.h>
#include <string.h>

/* LLVM's time grows with the text, by about a second for each megabyte. */
enum { MAX_TEXT_BYTES = 6 << 20 };

static const struct {
    const char *name, *suffix;
    unsigned bits;
} elements[] = {{"i1", "i1", 1},     {"i8", "i8", 8},      {"i16", "i16", 16},
                {"i32", "i32", 32},  {"i64", "i64", 64},   {"i128", "i128", 128},
                {"half", "f16", 16}, {"float", "f32", 32}, {"double", "f64", 64}};

unsigned ll_bits(enum ll_element element) {
    return elements[element].bits;
}

unsigned ll_bytes(struct ll_type type) {
    return (ll_bits(type.element) * larger(type.lanes, 1) + 7) / 8;
}

enum ll_element ll_integer_of(unsigned bytes) {
    return LL_I8 + __builtin_ctz(bytes);
}

static void append(struct ll *ll, struct ll_buffer *to, const char *text, size_t length) {
    if (to->length + length >= to->capacity) {
        if (to->length + length > MAX_TEXT_BYTES)
            give_up(PROBLEM_UNSUPPORTED, "it would take too long to compile");
        to->capacity = 2 * (to->length + length) + 1024;
        char *grown = pool_array(ll->pool, to->capacity, 1);
        to->text = to->length ? memcpy(grown, to->text, to->length) : grown;
    }
    memcpy(to->text + to->length, text, length);
    to->length += length;
    to->text[to->length] = 0;
}

static void append_text(struct ll *ll, struct ll_buffer *to, const char *text) {
    append(ll, to, text, strlen(text));
}

static void append_number(struct ll *ll, struct ll_buffer *to, const char *prefix, int64_t number) {
    char digits[24], *first = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = '0' + rest % 10;
    while (rest /= 10);
    if (number < 0)
        *--first = '-';
    append_text(ll, to, prefix);
    append(ll, to, first, digits + sizeof digits - first);
}

static void append_type(struct ll *ll, struct ll_buffer *to, struct ll_type type) {
    if (type.lanes) {
        append_number(ll, to, "<", type.lanes);
        append_text(ll, to, " x ");
    }
    append_text(ll, to, elements[type.element].name);
    append_text(ll, to, type.lanes ? ">" : "");
}

static void append_constant(struct ll *ll, struct ll_buffer *to, ll_value a) {
    unsigned spare = 64 - smaller(ll_bits(a.type.element), 64);
    if (!a.type.lanes) {
        append_number(ll, to, "", (int64_t)(a.bits << spare) >> spare);
    } else if (ll_is(a, 0)) {
        append_text(ll, to, "zeroinitializer");
    } else {
        for (uint64_t lane = 0; lane < a.type.lanes; lane++) {
            append_text(ll, to, lane ? "," : "<");
            append_text(ll, to, elements[a.type.element].name);
            append_number(ll, to, " ", (int64_t)((a.bits + lane * a.stride) << spare) >> spare);
        }
        append_text(ll, to, ">");
    }
}

static void append_value(struct ll *ll, struct ll_buffer *to, ll_value a) {
    if (a.form == LL_CONSTANT)
        append_constant(ll, to, a);
    else if (a.form == LL_NAMED)
        append_number(ll, to, "%v", a.bits);
    else if (a.form == LL_UNDEFINED)
        append_text(ll, to, "undef");
    else
        give_up(PROBLEM_UNSUPPORTED, "an instruction lacks an operand");
}

/* The format has $ and a letter for: v a value, V one after its type, t a type, m a type as part of a name, s
 * a string, n a uint32_t. */
static void append_format(struct ll *ll, struct ll_buffer *to, const char *format, va_list arguments) {
    for (const char *mark; (mark = strchr(format, '$')); format = mark + 2) {
        append(ll, to, format, mark - format);
        if (mark[1] == 'v' || mark[1] == 'V') {
            ll_value a = va_arg(arguments, ll_value);
            if (mark[1] == 'V') {
                append_type(ll, to, a.type);
                append_text(ll, to, " ");
            }
            append_value(ll, to, a);
        } else if (mark[1] == 't') {
            append_type(ll, to, va_arg(arguments, struct ll_type));
        } else if (mark[1] == 'm') {
            struct ll_type type = va_arg(arguments, struct ll_type);
            if (type.lanes)
                append_number(ll, to, "v", type.lanes);
            append_text(ll, to, elements[type.element].suffix);
        } else if (mark[1] == 's') {
            append_text(ll, to, va_arg(arguments, const char *));
        } else {
            append_number(ll, to, "", va_arg(arguments, uint32_t));
        }
    }
    append_text(ll, to, format);
}

static void print(struct ll *ll, struct ll_buffer *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_format(ll, to, format, arguments);
    va_end(arguments);
}

static ll_value new_value(struct ll *ll, struct ll_type type) {
    return (ll_value){type, LL_NAMED, ++ll->names, 0};
}

static ll_value define(struct ll *ll, struct ll_type type, const char *format, ...) {
    ll_value result = new_value(ll, type);
    print(ll, &ll->body, "$v = ", result);
    va_list arguments;
    va_start(arguments, format);
    append_format(ll, &ll->body, format, arguments);
    va_end(arguments);
    return result;
}

/* Takes back the declaration that starts there if it has been made before. */
static void drop_if_repeated(struct ll *ll, size_t start) {
    char *declaration = ll->declarations.text + start;
    if (strstr(ll->declarations.text, declaration) != declaration) {
        ll->declarations.length = start;
        *declaration = 0;
    }
}

void ll_begin(struct ll *ll, struct pool *pool, ll_value parameters[2]) {
    *ll = (struct ll){.pool = pool};
    for (int i = 0; i < 2; i++)
        parameters[i] = new_value(ll, ll_scalar(LL_I64));
}

const char *ll_finish(struct ll *ll, const char *name) {
    struct ll_buffer whole = {0};
    print(ll, &whole, "define void @$s(i64 %v1, i64 %v2) #0 {\n", name);
    const struct ll_buffer *parts[] = {&ll->variables, &ll->body, &ll->declarations, &ll->tables};
    for (size_t i = 0; i < LENGTH(parts); i++) {
        append_text(ll, &whole, parts[i]->length ? parts[i]->text : "");
        append_text(ll, &whole, parts[i] == &ll->body ? "}\n" : "");
    }
    print(ll, &whole,
          "attributes #0 = { nounwind alignstack=64 \"min-legal-vector-width\"=\"512\" "
          "\"prefer-vector-width\"=\"512\" }\n"
          "!$n = !{!\"branch_weights\", i32 1, i32 2000}\n!$n = !{!\"branch_weights\", i32 2000, i32 1}\n",
          LL_RARELY, LL_MOSTLY);
    return whole.text;
}

ll_value ll_splat(struct ll *ll, ll_value a, unsigned lanes) {
    struct ll_type type = {a.type.element, lanes};
    if (a.type.lanes || !lanes)
        return a;
    if (a.form == LL_CONSTANT)
        return ll_constant(type, a.bits);
    return define(ll, type, "shufflevector $V, $t undef, <$n x i32> zeroinitializer\n",
                  ll_insert(ll, ll_undefined(type), a, 0), type, lanes);
}

static void match(struct ll *ll, ll_value *a, ll_value *b) {
    *a = ll_splat(ll, *a, b->type.lanes);
    *b = ll_splat(ll, *b, a->type.lanes);
}

ll_value ll_binary(struct ll *ll, const char *op, ll_value a, ll_value b) {
    match(ll, &a, &b);
    if (!strcmp(op, "add") && ll_is(b, 0))
        return a;
    return define(ll, a.type, "$s $V, $v\n", op, a, b);
}

ll_value ll_with(struct ll *ll, const char *op, ll_value a, uint64_t bits) {
    return ll_binary(ll, op, a, ll_constant(a.type, bits));
}

ll_value ll_not(struct ll *ll, ll_value a) {
    if (a.form == LL_CONSTANT && a.type.element == LL_I1)
        return ll_constant(a.type, !a.bits);
    return ll_with(ll, "xor", a, UINT64_MAX);
}

ll_value ll_either(struct ll *ll, ll_value a, ll_value b) {
    return ll_is(a, 0) || ll_is(b, 1) ? b : ll_is(b, 0) || ll_is(a, 1) ? a : ll_binary(ll, "or", a, b);
}

ll_value ll_both(struct ll *ll, ll_value a, ll_value b) {
    return ll_is(a, 1) || ll_is(b, 0) ? b : ll_is(b, 1) || ll_is(a, 0) ? a : ll_binary(ll, "and", a, b);
}

ll_value ll_compare(struct ll *ll, const char *relation, ll_value a, ll_value b) {
    match(ll, &a, &b);
    return define(ll, ll_like(a, LL_I1), "$scmp $s $V, $v\n", a.type.element >= LL_F16 ? "f" : "i", relation,
                  a, b);
}

ll_value ll_test(struct ll *ll, const char *relation, ll_value a, uint64_t bits) {
    return ll_compare(ll, relation, a, ll_constant(a.type, bits));
}

ll_value ll_select(struct ll *ll, ll_value condition, ll_value if_true, ll_value if_false) {
    if_true = ll_splat(ll, if_true, condition.type.lanes);
    match(ll, &if_true, &if_false);
    if (condition.form == LL_CONSTANT)
        return condition.bits ? if_true : if_false;
    return define(ll, if_true.type, "select $V, $V, $V\n", condition, if_true, if_false);
}

ll_value ll_cast(struct ll *ll, const char *op, ll_value a, enum ll_element to) {
    return a.type.element == to ? a : define(ll, ll_like(a, to), "$s $V to $t\n", op, a, ll_like(a, to));
}

ll_value ll_bitcast(struct ll *ll, ll_value a, struct ll_type to) {
    return define(ll, to, "bitcast $V to $t\n", a, to);
}

ll_value ll_resize(struct ll *ll, ll_value a, enum ll_element to, bool is_signed) {
    return ll_cast(ll, to < a.type.element ? "trunc" : is_signed ? "sext" : "zext", a, to);
}

static void print_list(struct ll *ll, struct ll_buffer *to, int count, const ll_value *values,
                       bool only_types) {
    for (int i = 0; i < count; i++)
        if (only_types)
            print(ll, to, "$s$t", i ? ", " : "(", values[i].type);
        else
            print(ll, to, "$s$V", i ? ", " : "(", values[i]);
    append_text(ll, to, ")");
}

ll_value ll_intrinsic(struct ll *ll, const char *name, int count, const ll_value *arguments) {
    struct ll_type type = arguments[0].type;
    size_t start = ll->declarations.length;
    print(ll, &ll->declarations, "declare $t @llvm.$s.$m", type, name, type);
    print_list(ll, &ll->declarations, count, arguments, true);
    append_text(ll, &ll->declarations, "\n");
    drop_if_repeated(ll, start);
    ll_value result = define(ll, type, "call $t @llvm.$s.$m", type, name, type);
    print_list(ll, &ll->body, count, arguments, false);
    append_text(ll, &ll->body, "\n");
    return result;
}

ll_value ll_any(struct ll *ll, ll_value truths) {
    ll_value bits = new_value(ll, truths.type);
    print(ll, &ll->body, "$v = bitcast $V to i$n\n", bits, truths, truths.type.lanes);
    return define(ll, ll_scalar(LL_I1), "icmp ne i$n $v, 0\n", truths.type.lanes, bits);
}

ll_value ll_extract(struct ll *ll, ll_value vector, ll_value lane) {
    if (!vector.type.lanes)
        return vector;
    return define(ll, ll_scalar(vector.type.element), "extractelement $V, $V\n", vector, lane);
}

ll_value ll_insert(struct ll *ll, ll_value vector, ll_value element, unsigned lane) {
    return define(ll, vector.type, "insertelement $V, $V, i32 $n\n", vector, element, lane);
}

ll_value ll_shuffle(struct ll *ll, ll_value a, ll_value b, unsigned lanes, const int *sources) {
    ll_value result =
        define(ll, (struct ll_type){a.type.element, lanes}, "shufflevector $V, $V, <$n x i32> ", a, b, lanes);
    for (unsigned i = 0; i < lanes; i++)
        append_number(ll, &ll->body, i ? ",i32 " : "<i32 ", sources[i]);
    append_text(ll, &ll->body, ">\n");
    return result;
}

ll_value ll_concatenate(struct ll *ll, ll_value *parts, unsigned count) {
    for (; count > 1; count /= 2)
        for (unsigned i = 0; i < count / 2; i++) {
            struct ll_type type = {parts[2 * i].type.element, 2 * parts[2 * i].type.lanes};
            parts[i] = define(ll, type, "shufflevector $V, $V, $V\n", parts[2 * i], parts[2 * i + 1],
                              ll_ramp((struct ll_type){LL_I32, type.lanes}, 1));
        }
    return parts[0];
}

/* Releases whose pointers have no type still read this spelling. */
static ll_value pointer_to(struct ll *ll, struct ll_type type, ll_value address) {
    return define(ll, address.type, "inttoptr $V to $t*\n", address, type);
}

ll_value ll_load(struct ll *ll, struct ll_type type, ll_value address, bool is_volatile) {
    return define(ll, type, "load $s$t, $t* $v, align $n\n", is_volatile ? "volatile " : "", type, type,
                  pointer_to(ll, type, address), ll_bytes(ll_scalar(type.element)));
}

void ll_store(struct ll *ll, ll_value a, ll_value address, bool is_volatile) {
    print(ll, &ll->body, "store $s$V, $t* $v, align $n\n", is_volatile ? "volatile " : "", a, a.type,
          pointer_to(ll, a.type, address), ll_bytes(ll_scalar(a.type.element)));
}

ll_value ll_masked_load(struct ll *ll, struct ll_type type, ll_value address, ll_value mask) {
    size_t start = ll->declarations.length;
    print(ll, &ll->declarations, "declare $t @llvm.masked.load.$m.p0$m($t*, i32, $t, $t)\n", type, type, type,
          type, mask.type, type);
    drop_if_repeated(ll, start);
    return define(ll, type, "call $t @llvm.masked.load.$m.p0$m($t* $v, i32 1, $V, $t zeroinitializer)\n",
                  type, type, type, type, pointer_to(ll, type, address), mask, type);
}

void ll_masked_store(struct ll *ll, ll_value a, ll_value address, ll_value mask) {
    size_t start = ll->declarations.length;
    print(ll, &ll->declarations, "declare void @llvm.masked.store.$m.p0$m($t, $t*, i32, $t)\n", a.type,
          a.type, a.type, a.type, mask.type);
    drop_if_repeated(ll, start);
    print(ll, &ll->body, "call void @llvm.masked.store.$m.p0$m($V, $t* $v, i32 1, $V)\n", a.type, a.type, a,
          a.type, pointer_to(ll, a.type, address), mask);
}

void ll_prefetch(struct ll *ll, ll_value address) {
    size_t start = ll->declarations.length;
    append_text(ll, &ll->declarations, "declare void @llvm.prefetch.p0i8(i8*, i32, i32, i32)\n");
    drop_if_repeated(ll, start);
    print(ll, &ll->body, "call void @llvm.prefetch.p0i8(i8* $v, i32 0, i32 3, i32 1)\n",
          pointer_to(ll, ll_scalar(LL_I8), address));
}

void ll_fence(struct ll *ll, const char *ordering) {
    print(ll, &ll->body, "fence $s\n", ordering);
}

ll_value ll_table(struct ll *ll, const int64_t *numbers, uint32_t count) {
    uint32_t name = ++ll->names;
    print(ll, &ll->tables, "@t$n = private constant [$n x i64] ", name, count);
    for (uint32_t i = 0; i < count; i++)
        append_number(ll, &ll->tables, i ? ", i64 " : "[i64 ", numbers[i]);
    append_text(ll, &ll->tables, "]\n");
    return define(ll, ll_scalar(LL_I64), "ptrtoint [$n x i64]* @t$n to i64\n", count, name);
}

ll_value ll_call(struct ll *ll, ll_value address, int count, const ll_value *arguments) {
    ll_value function = define(ll, address.type, "inttoptr $V to i32 ", address);
    print_list(ll, &ll->body, count, arguments, true);
    append_text(ll, &ll->body, "*\n");
    ll_value result = define(ll, ll_scalar(LL_I32), "call i32 $v", function);
    print_list(ll, &ll->body, count, arguments, false);
    append_text(ll, &ll->body, "\n");
    return result;
}

ll_variable ll_declare(struct ll *ll, struct ll_type type) {
    print(ll, &ll->variables, "%v$n = alloca $t\n", ++ll->names, type);
    return (ll_variable){type, ll->names};
}

ll_value ll_get(struct ll *ll, ll_variable variable) {
    return define(ll, variable.type, "load $t, $t* %v$n\n", variable.type, variable.type, variable.name);
}

void ll_set(struct ll *ll, ll_variable variable, ll_value a) {
    print(ll, &ll->body, "store $V, $t* %v$n\n", ll_splat(ll, a, variable.type.lanes), variable.type,
          variable.name);
}

ll_variable ll_declare_as(struct ll *ll, ll_value a) {
    ll_variable variable = ll_declare(ll, a.type);
    ll_set(ll, variable, a);
    return variable;
}

ll_label ll_new_label(struct ll *ll) {
    return ++ll->names;
}

void ll_place(struct ll *ll, ll_label label) {
    print(ll, &ll->body, "b$n:\n", label);
}

void ll_jump(struct ll *ll, ll_label to) {
    print(ll, &ll->body, "br label %b$n\n", to);
}

void ll_branch(struct ll *ll, ll_value condition, enum ll_odds odds, ll_label if_true, ll_label if_false) {
    print(ll, &ll->body, "br $V, label %b$n, label %b$n", condition, if_true, if_false);
    print(ll, &ll->body, odds ? ", !prof !$n\n" : "\n", odds);
}

void ll_switch(struct ll *ll, ll_value index, const ll_label *cases, uint32_t count, ll_label otherwise) {
    print(ll, &ll->body, "switch $V, label %b$n [", index, otherwise);
    for (uint32_t i = 0; i < count; i++)
        print(ll, &ll->body, " $V, label %b$n", ll_constant(index.type, i), cases[i]);
    append_text(ll, &ll->body, " ]\n");
}

void ll_return(struct ll *ll) {
    append_text(ll, &ll->body, "ret void\n");
}

void ll_jump_if(struct ll *ll, ll_value condition, enum ll_odds odds, ll_label to) {
    ll_label next = ll_new_label(ll);
    ll_branch(ll, condition, odds, to, next);
    ll_place(ll, next);
}

ll_label ll_if(struct ll *ll, ll_value condition, enum ll_odds odds) {
    ll_label then = ll_new_label(ll), otherwise = ll_new_label(ll);
    ll_branch(ll, condition, odds, then, otherwise);
    ll_place(ll, then);
    return otherwise;
}

ll_label ll_else(struct ll *ll, ll_label open) {
    ll_label end = ll_new_label(ll);
    ll_jump(ll, end);
    ll_place(ll, open);
    return end;
}

void ll_end_if(struct ll *ll, ll_label open) {
    ll_jump(ll, open);
    ll_place(ll, open);
}
