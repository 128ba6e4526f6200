#include "cpu/kernel/ptx/declaration.h"

#include "cpu/half.h"

static const struct ptx_type types[] = {
    {".u32", KIND_UNSIGNED, 32, TYPE_U32, 0, 1},
    {".s32", KIND_SIGNED, 32, TYPE_S32, 0, 1},
    {".b32", KIND_BITS, 32, TYPE_U32, 0, 1},
    {".f32", KIND_FLOAT, 32, TYPE_F32, 0, 1},
    {".u64", KIND_UNSIGNED, 64, TYPE_U64, 0, 1},
    {".s64", KIND_SIGNED, 64, TYPE_S64, 0, 1},
    {".b64", KIND_BITS, 64, TYPE_U64, 0, 1},
    {".f64", KIND_FLOAT, 64, TYPE_F64, 0, 1},
    {".pred", KIND_PRED, 1, TYPE_PRED, 0, 1},
    {".u16", KIND_UNSIGNED, 16, TYPE_U32, 0, 1},
    {".s16", KIND_SIGNED, 16, TYPE_S32, 0, 1},
    {".b16", KIND_BITS, 16, TYPE_U32, 0, 1},
    {".u8", KIND_UNSIGNED, 8, TYPE_U32, 0, 1},
    {".s8", KIND_SIGNED, 8, TYPE_S32, 0, 1},
    {".b8", KIND_BITS, 8, TYPE_U32, 0, 1},
    {".u16x2", KIND_INTEGER_PAIR, 32, TYPE_U32, 0, 2},
    {".s16x2", KIND_INTEGER_PAIR, 32, TYPE_S32, 0, 2},
    {".f16", KIND_SMALL_FLOAT, 16, TYPE_U32, FORMAT_F16, 1},
    {".f16x2", KIND_SMALL_FLOAT, 32, TYPE_U32, FORMAT_F16, 2},
    {".bf16", KIND_SMALL_FLOAT, 16, TYPE_U32, FORMAT_BF16, 1},
    {".bf16x2", KIND_SMALL_FLOAT, 32, TYPE_U32, FORMAT_BF16, 2},
    {".tf32", KIND_SMALL_FLOAT, 32, TYPE_U32, FORMAT_TF32, 1},
    {".e4m3x2", KIND_SMALL_FLOAT, 16, TYPE_U32, FORMAT_E4M3, 2},
    {".e5m2x2", KIND_SMALL_FLOAT, 16, TYPE_U32, FORMAT_E5M2, 2},
};

const struct ptx_type *ptx_type_of(struct token token) {
    for (size_t i = 0; i < LENGTH(types); i++)
        if (token.length > 1 && token.text[1] == types[i].name[1] && token_is(token, types[i].name))
            return &types[i];
    return NULL;
}

const struct ptx_type *ptx_type_named(const char *name) {
    return ptx_type_of((struct token){TOKEN_DOTTED, name, strlen(name)});
}

static uint64_t read_alignment(struct lexer *lexer) {
    uint64_t alignment = lexer_count(lexer, MAX_ALIGNMENT);
    if (!alignment || (alignment & (alignment - 1)))
        lexer_reject(lexer, "something aligned to a power of two");
    return alignment;
}

struct declaration read_declared_type(struct lexer *lexer) {
    struct declaration declaration = {0};
    uint64_t elements = 1;
    bool of_pointee = false;
    while (lexer->token.kind == TOKEN_DOTTED) {
        struct lexer before = *lexer;
        struct token word = lexer_take(lexer);
        const struct ptx_type *type = ptx_type_of(word);
        if (type) {
            declaration.type = type;
            declaration.element_bytes = (type->bits + 7) / 8;
        } else if (token_among(word, ".b128 .texref .surfref .samplerref") >= 0) {
            declaration.type = NULL;
            declaration.has_128_bits = token_is(word, ".b128");
            declaration.element_bytes = 16;
        } else if (token_is(word, ".align")) {
            uint64_t alignment = read_alignment(lexer);
            declaration.alignment = of_pointee ? declaration.alignment : alignment;
        } else if (token_among(word, ".v2 .v4") >= 0) {
            elements = word.text[2] - '0';
        } else if (token_is(word, ".attribute")) {
            lexer_expect(lexer, "(");
            lexer_expect(lexer, ".managed");
            lexer_expect(lexer, ")");
            declaration.managed = true;
        } else if (token_among(word, ".ptr .global .shared .const .local") >= 0) {
            of_pointee = true;
        } else {
            lexer_reject(&before, "a type");
        }
    }
    if (!declaration.element_bytes)
        lexer_reject(lexer, "a type");
    declaration.vector = elements > 1;
    declaration.element_bytes *= elements;
    declaration.alignment = larger(declaration.alignment, declaration.element_bytes);
    return declaration;
}

void read_declared_name(struct lexer *lexer, struct declaration *declaration) {
    declaration->name = lexer_name(lexer);
    declaration->bytes = declaration->element_bytes;
    while (lexer_accept(lexer, "[")) {
        uint64_t limit = MAX_VARIABLE_BYTES / larger(declaration->bytes, 1);
        declaration->bytes *= token_is(lexer->token, "]") ? 0 : lexer_count(lexer, limit);
        lexer_expect(lexer, "]");
    }
}

uint64_t literal_as(struct literal literal, const struct ptx_type *type) {
    uint64_t bits = literal.bits;
    if (type->kind == KIND_PRED)
        return bits != 0;
    if (type->kind == KIND_FLOAT && literal.kind != (type->bits == 32 ? LITERAL_SINGLE : LITERAL_DOUBLE)) {
        double number = literal.kind == LITERAL_SINGLE ? f32_from_bits(bits) : (double)(int64_t)bits;
        if (literal.kind == LITERAL_DOUBLE)
            memcpy(&number, &bits, sizeof number);
        memcpy(&bits, &number, sizeof bits);
        return type->bits == 32 ? f32_to_bits((float)number) : bits;
    }
    return type->bits == 64 ? bits : (uint32_t)bits;
}
