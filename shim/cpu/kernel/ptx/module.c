#include "cpu/kernel/ptx/module.h"

#include <stdlib.h>
#include <string.h>

/* Names are kept by unit, and again in these two scopes. */
#define SCOPE_HOST 0
#define SCOPE_EXPORTED UINT64_MAX

/* A function pointer is only ever compared and called, so it is a number that no memory has. */
enum { FIRST_FUNCTION_ADDRESS = 0x100, FUNCTION_SPACING = 16 };

enum linkage { LINKAGE_NONE = -1, LINKAGE_EXTERN, LINKAGE_VISIBLE, LINKAGE_WEAK, LINKAGE_COMMON };

struct reader {
    struct ptx_module *module;
    struct lexer lexer;
    uint32_t unit, architecture;
    enum linkage linkage;
};

static int strength(const struct symbol *symbol) {
    return !symbol ? 0 : !symbol->defined ? 1 : symbol->weak ? 2 : 3;
}

static void offer(struct ptx_module *module, uint64_t scope, struct symbol *symbol) {
    struct key key = {scope, symbol->name, strlen(symbol->name)};
    void **place = table_place(&module->pool, &module->names, key);
    if (strength(symbol) > strength(*place))
        *place = symbol;
}

static struct symbol *declare(struct reader *reader, struct token name, struct symbol fields) {
    struct ptx_module *module = reader->module;
    struct symbol *symbol = pool_copy(&module->pool, &fields, 1, sizeof fields);
    symbol->name = pool_string(&module->pool, name.text, name.length);
    symbol->unit = reader->unit;
    symbol->architecture = reader->architecture;
    symbol->weak = reader->linkage >= LINKAGE_WEAK;
    if (symbol->kind <= SYMBOL_FUNCTION)
        symbol->address = FIRST_FUNCTION_ADDRESS + FUNCTION_SPACING * module->symbol_count;
    *APPEND(&module->pool, module->symbols, module->symbol_count) = symbol;
    offer(module, reader->unit, symbol);
    if (symbol->defined)
        offer(module, SCOPE_HOST, symbol);
    if (symbol->defined && reader->linkage != LINKAGE_NONE)
        offer(module, SCOPE_EXPORTED, symbol);
    bool from_system = token_among(name, BUILTIN_NAMES) >= 0;
    if (reader->linkage != LINKAGE_NONE && symbol->kind != SYMBOL_KERNEL && symbol->kind != SYMBOL_SHARED)
        module->links |= !from_system;
    return symbol;
}

struct symbol *ptx_find(const struct ptx_module *module, uint32_t unit, const char *name, size_t length) {
    struct symbol *symbol = table_find(&module->names, (struct key){unit, name, length});
    if (symbol && symbol->alias)
        return symbol->alias;
    if (symbol && (!symbol->defined || symbol->weak)) {
        struct symbol *exported = table_find(&module->names, (struct key){SCOPE_EXPORTED, name, length});
        if (exported)
            return exported;
    }
    return symbol;
}

bool ptx_is_chosen(const struct ptx_module *module, const struct symbol *symbol) {
    return symbol->defined && ptx_find(module, symbol->unit, symbol->name, strlen(symbol->name)) == symbol;
}

static void read_function(struct reader *reader, enum symbol_kind kind) {
    struct lexer *lexer = &reader->lexer;
    struct symbol fields = {.kind = kind, .text = *lexer};
    if (lexer_accept(lexer, "("))
        while (!lexer_accept(lexer, ")"))
            lexer_take(lexer);
    struct token name = lexer_name(lexer);
    while (!token_is(lexer->token, "{") && !token_is(lexer->token, ";"))
        if (token_is(lexer_take(lexer), ".pragma"))
            lexer_skip_past(lexer, ';');
    fields.defined = token_is(lexer->token, "{");
    if (fields.defined)
        lexer_skip_past(lexer, '}');
    else
        lexer_take(lexer);
    declare(reader, name, fields);
}

static uint64_t count_initial_values(struct lexer lexer) {
    uint64_t count = 1;
    while (!token_is(lexer.token, ";"))
        count += token_is(lexer_take(&lexer), ",");
    return count;
}

static void read_variables(struct reader *reader, enum symbol_kind kind) {
    struct lexer *lexer = &reader->lexer;
    struct declaration declaration = read_declared_type(lexer);
    do {
        read_declared_name(lexer, &declaration);
        if (!declaration.bytes && token_is(lexer->token, "="))
            declaration.bytes = count_initial_values(*lexer) * declaration.element_bytes;
        declare(reader, declaration.name,
                (struct symbol){.kind = kind,
                                .defined = reader->linkage != LINKAGE_EXTERN && declaration.type,
                                .managed = declaration.managed,
                                .text = *lexer,
                                .type = declaration.type,
                                .bytes = declaration.bytes,
                                .alignment = declaration.alignment});
    } while (lexer_accept(lexer, ","));
    if (token_is(lexer->token, "="))
        lexer_skip_past(lexer, ';');
    else
        lexer_expect(lexer, ";");
}

static void read_target(struct reader *reader) {
    do {
        struct token target = lexer_name(&reader->lexer);
        if (strncmp(target.text, "sm_", 3) == 0)
            reader->architecture = smaller(strtoul(target.text + 3, NULL, 10), 9999);
    } while (lexer_accept(&reader->lexer, ","));
}

static void read_alias(struct reader *reader) {
    struct token name = lexer_name(&reader->lexer);
    lexer_expect(&reader->lexer, ",");
    struct token meaning = lexer_name(&reader->lexer);
    struct symbol *alias =
        table_find(&reader->module->names, (struct key){reader->unit, name.text, name.length});
    struct symbol *function = ptx_find(reader->module, reader->unit, meaning.text, meaning.length);
    if (!alias || !function || function->kind != SYMBOL_FUNCTION)
        lexer_reject(&reader->lexer, "the end of an alias of a declared function");
    alias->alias = function;
    lexer_expect(&reader->lexer, ";");
}

static void read_directive(struct reader *reader) {
    struct lexer *lexer = &reader->lexer;
    reader->linkage = token_among(lexer->token, ".extern .visible .weak .common");
    if (reader->linkage != LINKAGE_NONE)
        lexer_take(lexer);
    int kind = token_among(lexer->token, ".entry .func .global .const .shared");
    if (kind >= 0) {
        lexer_take(lexer);
        (kind <= SYMBOL_FUNCTION ? read_function : read_variables)(reader, kind);
    } else if (lexer_accept(lexer, ".target")) {
        read_target(reader);
    } else if (lexer_accept(lexer, ".address_size")) {
        if (!lexer_accept(lexer, "64"))
            give_up(PROBLEM_UNSUPPORTED, "the PTX is not for 64-bit addresses");
    } else if (lexer_accept(lexer, ".alias")) {
        read_alias(reader);
    } else if (token_among(lexer->token, ".file .loc") >= 0) {
        lexer_skip_line(lexer);
    } else if (lexer_accept(lexer, ".section")) {
        lexer_skip_past(lexer, '}');
    } else if (lexer_accept(lexer, ".pragma")) {
        lexer_skip_past(lexer, ';');
    } else if (!lexer_accept(lexer, ";")) {
        lexer_reject(lexer, "a declaration");
    }
}

void ptx_add_text(struct ptx_module *module, const char *text) {
    struct reader reader = {.module = module, .lexer = lexer_start(text), .unit = ++module->unit_count};
    lexer_expect(&reader.lexer, ".version");
    lexer_take(&reader.lexer);
    while (reader.lexer.token.kind != TOKEN_END)
        read_directive(&reader);
}

/* Reads "name", "generic(name)" or either with a displacement. */
static uint64_t read_address(const struct ptx_module *module, uint32_t unit, struct lexer *lexer) {
    bool generic = lexer_accept(lexer, "generic") && lexer_accept(lexer, "(");
    struct lexer before = *lexer;
    struct token name = lexer_name(lexer);
    const struct symbol *symbol = ptx_find(module, unit, name.text, name.length);
    if (!symbol || symbol->kind == SYMBOL_SHARED)
        lexer_reject(&before, "a function or a device variable");
    if (generic)
        lexer_expect(lexer, ")");
    return symbol->address + lexer_displacement(lexer);
}

static uint64_t read_initial_value(const struct ptx_module *module, const struct symbol *variable,
                                   struct lexer *lexer) {
    if (!lexer_at_literal(lexer))
        return read_address(module, variable->unit, lexer);
    struct literal literal = lexer_literal(lexer);
    if (!lexer_accept(lexer, "("))
        return literal_as(literal, variable->type);
    /* "0xFF00(address)" is one byte of an address in a packed structure. */
    uint64_t whole =
        lexer_at_literal(lexer) ? lexer_literal(lexer).bits : read_address(module, variable->unit, lexer);
    lexer_expect(lexer, ")");
    return literal.bits ? (whole & literal.bits) >> __builtin_ctzll(literal.bits) : 0;
}

void ptx_initialise(const struct ptx_module *module, const struct symbol *variable, unsigned char *memory) {
    struct lexer lexer = variable->text;
    if (!lexer_accept(&lexer, "="))
        return;
    size_t width = (variable->type->bits + 7) / 8;
    for (uint64_t filled = 0; !token_is(lexer.token, ";");) {
        if (lexer_accept(&lexer, ",") || lexer_accept(&lexer, "{") || lexer_accept(&lexer, "}"))
            continue;
        if (variable->bytes - filled < width)
            lexer_reject(&lexer, "the end of the initial values");
        uint64_t bits = read_initial_value(module, variable, &lexer);
        memcpy(memory + filled, &bits, width);
        filled += width;
    }
}
