#include "cpu/kernel/instruction_case.h"

#include "base/text.h"

#include <cuda.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { BLOCK = 32, EDGES = 48, APPROXIMATE_EDGES = 16 };

static const struct value_type types[] = {
    {"pred", 1, 1, 0},   {"n", 32, 32, 0},      {"byte", 32, 32, 0},   {"angle", 32, 32, 23},
    {"s8", 16, 16, 0},   {"u8", 16, 16, 0},     {"b16", 16, 16, 0},    {"s16", 16, 16, 0},
    {"u16", 16, 16, 0},  {"b32", 32, 32, 0},    {"s32", 32, 32, 0},    {"u32", 32, 32, 0},
    {"b64", 64, 64, 0},  {"s64", 64, 64, 0},    {"u64", 64, 64, 0},    {"f16", 16, 16, 10},
    {"bf16", 16, 16, 7}, {"f16x2", 32, 16, 10}, {"bf16x2", 32, 16, 7}, {"f32", 32, 32, 23},
    {"f64", 64, 64, 52},
};

static uint64_t ones(int bits) {
    return (unsigned)bits >= 64 ? UINT64_MAX : ((uint64_t)1 << bits) - 1;
}

static uint64_t scramble(uint64_t value) {
    value = (value + 1) * 0x9E3779B97F4A7C15;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
    value = (value ^ value >> 27) * 0x94D049BB133111EB;
    return value ^ value >> 31;
}

static uint64_t integer_value(int bits, size_t index) {
    static const int powers[] = {0, 1, 7, 8, 15, 16, 23, 24, 31, 32, 53, 63};
    if (index < 3 * COUNT(powers)) {
        uint64_t power = (uint64_t)1 << powers[index / 3] % bits;
        return index % 3 == 0 ? power - 1 : index % 3 == 1 ? power : -power;
    }
    uint64_t random = scramble(index);
    if (index < EDGES || index % 4 == 0)
        return random;
    /* Ties and near ties for a conversion to each float type. */
    uint64_t top = (uint64_t)1 << random % bits;
    uint64_t tie = top | top >> (int[]){8, 11, 24, 53}[random >> 8 & 3];
    return index % 4 == 1 ? tie : index % 4 == 2 ? tie + 1 : -tie;
}

static uint64_t float_value(int bits, int fraction_bits, size_t index) {
    const uint64_t unit = (uint64_t)1 << fraction_bits, sign = (uint64_t)1 << (bits - 1);
    const uint64_t infinity = sign - unit, one = infinity >> 1 & ~(unit - 1), half = unit / 2;
    /* Zero, 1, infinity, NaN, subnormal, 1.5, huge, about 1/3; then the ends of ranges, and ties. */
    const uint64_t edges[] = {
        0,
        one,
        infinity,
        infinity | half,
        half,
        one | half,
        infinity - 1,
        one - 2 * unit + unit / 3,
        1,
        unit - 1,
        unit,
        infinity | 1,
        one - 1,
        one + 1,
        one - unit,
        one + unit + half / 2,
        one + 7 * unit,
        one - (fraction_bits + 1) * unit,
        one + fraction_bits * unit - 1,
    };
    if (index < 2 * COUNT(edges))
        return edges[index / 2] | (index % 2 ? sign : 0);
    uint64_t random = scramble(index), fraction = random & (unit - 1);
    if (index % 4 == 0)
        return random;
    if (index < 2 * EDGES)
        return (random & sign) | (one - 4 * unit + (random >> 56) % 10 * unit) | fraction;
    /* Around the limits of the integer types and of the narrower floats, with few bits set. */
    static const int exponents[] = {-150, -149, -134, -127, -126, -25, -24, -17, -15, -14, -10, -7, -1,
                                    0,    1,    7,    8,    15,   16,  30,  31,  32,  62,  63,  64, 127};
    uint64_t choice = scramble(random), low = unit >> (int[]){0, 1, 3, 4, 8, 11, 24, 24}[choice >> 8 & 7];
    fraction = choice >> 11 & 1 ? fraction & -low : unit - low;
    return (random & sign) ^
           (one + exponents[choice % COUNT(exponents)] * unit + fraction + (choice >> 12 & 1));
}

static uint64_t value_of(const struct value_type *type, size_t index) {
    static const uint32_t counts[] = {0,  1,  2,  5,  8,  15,  16,  17,  24, 31,
                                      32, 33, 63, 64, 65, 255, 256, 257, ~0u};
    if (strcmp(type->name, "n") == 0)
        return counts[index % COUNT(counts)];
    if (strcmp(type->name, "byte") == 0)
        return counts[index % (COUNT(counts) - 3)];
    if (strcmp(type->name, "angle") == 0 && index >= 10) /* the error is documented between -pi and pi */
        return (scramble(index) & 0x80000000) | (0x3d000000 + scramble(index) % 0x3490000);
    if (type->bits == 1)
        return index % 2;
    if (!type->fraction_bits)
        return integer_value(type->bits, index) & ones(type->bits);
    uint64_t value = float_value(type->element_bits, type->fraction_bits, index) & ones(type->element_bits);
    if (type->bits > type->element_bits)
        value |= float_value(16, type->fraction_bits, (index * 7 + 3) % EDGES) << 16;
    return value & ones(type->bits);
}

bool case_is_exact(const struct instruction_case *test) {
    return strcmp(test->error, "exact") == 0;
}

/* One input gets many values, two get every pair of edges, and more get a sample. */
static void choose_arguments(struct instruction_case *test) {
    size_t edges = case_is_exact(test) ? EDGES : APPROXIMATE_EDGES;
    size_t single = case_is_exact(test) ? 1024 : 2 * EDGES;
    test->points = test->input_count == 1 ? single : test->input_count == 2 ? edges * edges : CASE_MAX_POINTS;
    for (size_t point = 0; point < test->points; point++)
        for (size_t i = 0; i < test->input_count; i++) {
            size_t index = test->input_count == 1   ? point
                           : test->input_count == 2 ? (i ? point / edges : point % edges)
                                                    : scramble(point * CASE_MAX_INPUTS + i) % (EDGES + 16);
            test->arguments[point][i] = value_of(test->inputs[i], index);
        }
}

static const struct value_type *type_named(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT(types); i++)
        if (strlen(types[i].name) == length && memcmp(types[i].name, name, length) == 0)
            return &types[i];
    return NULL;
}

bool case_read(char *line, struct instruction_case *test) {
    char *rest;
    test->signature = strtok_r(line, "\t\n", &rest);
    test->error = strtok_r(NULL, "\t\n", &rest);
    test->ptx = strtok_r(NULL, "\t\n", &rest);
    test->recorded = strtok_r(NULL, "\t\n", &rest);
    if (!test->ptx)
        return false;
    const char *name = test->signature;
    test->result = type_named(name, strcspn(name, " "));
    for (test->input_count = 0; (name = strchr(name, ' ')); test->input_count++) {
        name++;
        if (test->input_count == CASE_MAX_INPUTS ||
            !(test->inputs[test->input_count] = type_named(name, strcspn(name, " "))))
            return false;
    }
    choose_arguments(test);
    return test->result != NULL;
}

static void write_case(struct text *out, const struct instruction_case *test) {
    for (size_t i = 0; i < test->input_count; i++) {
        int bits = test->inputs[i]->bits;
        char name = "abce"[i];
        if (bits == 1)
            text_format(out, ".reg .pred %c; ld.u32 t, [m+%zu]; setp.ne.u32 %c, t, 0;\n", name, 8 * i, name);
        else
            text_format(out, ".reg .b%d %c; ld.b%d %c, [m+%zu];\n", bits, name, bits, name, 8 * i);
    }
    int bits = test->result->bits;
    if (bits == 1)
        text_format(out, ".reg .pred d;\n%s;\nselp.u32 t, 1, 0, d; st.u32 [result], t;\n", test->ptx);
    else
        text_format(out, ".reg .b%d d;\n%s;\nst.b%d [result], d;\n", bits, test->ptx, bits);
}

/* The grid has a row of blocks for each case, which gets a copy of its struct. */
static void write_kernel(struct text *out, const struct instruction_case *tests, size_t count) {
    text_format(
        out,
        ".version 8.5\n.target sm_90\n.address_size 64\n.visible .entry test(.param .u64 cases) {\n"
        ".reg .pred p, q, skips; .reg .b32 t, u, s, row, column; .reg .b64 w, m, result; .shared .align 16 "
        ".b8 slots[512];\n"
        "mov.u32 t, %%tid.x; mov.u32 s, slots; mad.lo.u32 s, t, 16, s;\n"
        "mov.u32 column, %%ctaid.x; mad.lo.u32 t, column, 32, t; mov.u32 row, %%ctaid.y;\n"
        "ld.param.u64 w, [cases]; mad.wide.u32 w, row, %zu, w; mad.wide.u32 m, t, 32, w; add.u64 m, m, %zu;\n"
        "mad.wide.u32 result, t, 8, w; add.u64 result, result, %zu;\n",
        sizeof *tests, offsetof(struct instruction_case, arguments),
        offsetof(struct instruction_case, results));
    for (size_t i = 0; i < count; i++) {
        text_format(out,
                    "setp.ne.u32 skips, row, %zu; @skips bra after%zu; setp.ge.u32 skips, column, %zu; "
                    "@skips ret; {\n",
                    i, i, tests[i].points / BLOCK);
        write_case(out, &tests[i]);
        text_format(out, "ret; }\nafter%zu:\n", i);
    }
    text_add(out, "ret;\n}\n");
}

static uint64_t without_nan_payloads(const struct value_type *type, uint64_t value) {
    value &= ones(type->bits == 1 ? 32 : type->bits);
    uint64_t magnitude = ones(type->element_bits - 1), infinity = magnitude & ~ones(type->fraction_bits);
    for (int shift = 0; type->fraction_bits && shift < type->bits; shift += type->element_bits)
        if ((value >> shift & magnitude) > infinity)
            value = (value & ~(ones(type->element_bits) << shift)) | magnitude << shift;
    return value;
}

static CUresult launch(CUmodule module, struct instruction_case *tests, size_t count) {
    static CUdeviceptr cases;
    CUfunction kernel;
    CUresult status = cases ? CUDA_SUCCESS : cuMemAlloc(&cases, CASE_MAX_BATCH * sizeof *tests);
    if (status || (status = cuModuleGetFunction(&kernel, module, "test")) ||
        (status = cuMemcpyHtoD(cases, tests, count * sizeof *tests)) ||
        (status = cuLaunchKernel(kernel, CASE_MAX_POINTS / BLOCK, count, 1, BLOCK, 1, 1, 0, NULL,
                                 (void *[]){&cases}, NULL)))
        return status;
    return cuMemcpyDtoH(tests, cases, count * sizeof *tests);
}

int case_run(struct instruction_case *tests, size_t count) {
    struct text ptx = {0};
    CUmodule module;
    for (size_t i = 0; i < count; i++)
        memset(tests[i].results, 0xa5, sizeof tests[i].results);
    write_kernel(&ptx, tests, count);
    CUresult status = ptx.failed ? CUDA_ERROR_OUT_OF_MEMORY : cuModuleLoadData(&module, text_string(&ptx));
    text_free(&ptx);
    if (status)
        return status;
    status = launch(module, tests, count);
    cuModuleUnload(module);
    for (struct instruction_case *test = tests; test < tests + count; test++)
        for (size_t point = 0; point < test->points; point++)
            test->results[point] = without_nan_payloads(test->result, test->results[point]);
    return status;
}

uint64_t case_digest(const struct instruction_case *test) {
    uint64_t digest = 0;
    for (size_t point = 0; point < test->points; point++)
        digest = scramble(digest ^ test->results[point]);
    return digest >> 16;
}
