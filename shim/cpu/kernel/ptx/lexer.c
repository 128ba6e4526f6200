#include "cpu/kernel/ptx/lexer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool continues_name(char c) {
    return is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '$';
}

static const char *skip_blanks(const char *at, uint32_t *line) {
    for (;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            *line += *at++ == '\n';
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            for (at += 2; *at && !(at[0] == '*' && at[1] == '/'); at++)
                *line += *at == '\n';
            at += *at ? 2 : 0;
        } else {
            return at;
        }
    }
}

static const char *end_of_string(const char *at) {
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == '"');
}

static const char *end_of_number(const char *start) {
    const char *at = start;
    bool decimal = !(start[0] == '0' && start[1] && strchr("xXfFdD", start[1]));
    while (continues_name(*at) || *at == '.' ||
           (decimal && (*at == '-' || *at == '+') && (at[-1] | ' ') == 'e'))
        at++;
    return at;
}

static void scan(struct lexer *lexer, const char *from) {
    const char *start = skip_blanks(from, &lexer->line), *end = start + 1;
    enum token_kind kind = TOKEN_MARK;
    if (!*start) {
        kind = TOKEN_END;
        end = start;
    } else if (is_digit(*start)) {
        kind = TOKEN_NUMBER;
        end = end_of_number(start);
    } else if (*start == '"') {
        kind = TOKEN_STRING;
        end = end_of_string(start);
    } else if (*start == '.' || *start == '%' || continues_name(*start)) {
        kind = *start == '.' ? TOKEN_DOTTED : TOKEN_NAME;
        while (continues_name(*end) || (end[0] == ':' && end[1] == ':'))
            end += *end == ':' ? 2 : 1;
    }
    lexer->token = (struct token){kind, start, end - start};
}

struct lexer lexer_start(const char *text) {
    struct lexer lexer = {.line = 1};
    scan(&lexer, text);
    return lexer;
}

struct token lexer_take(struct lexer *lexer) {
    struct token token = lexer->token;
    if (token.kind == TOKEN_END)
        lexer_reject(lexer, "more");
    scan(lexer, token.text + token.length);
    return token;
}

bool token_is(struct token token, const char *text) {
    return token.length && *token.text == *text && strncmp(token.text, text, token.length) == 0 &&
           !text[token.length];
}

int token_among(struct token token, const char *list) {
    for (int index = 0; *list; index++) {
        size_t same = 0;
        while (same < token.length && list[same] == token.text[same])
            same++;
        list += same;
        if (same == token.length && (*list == ' ' || !*list))
            return index;
        while (*list && *list++ != ' ') {
        }
    }
    return -1;
}

int token_width(struct token token) {
    return (int)smaller(token.length, 100);
}

void lexer_reject(const struct lexer *lexer, const char *expected) {
    give_up(PROBLEM_INVALID, "line %" PRIu32 " of the PTX has \"%.*s\" where %s should be", lexer->line,
            token_width(lexer->token), lexer->token.text, expected);
}

bool lexer_accept(struct lexer *lexer, const char *text) {
    if (!token_is(lexer->token, text))
        return false;
    lexer_take(lexer);
    return true;
}

void lexer_expect(struct lexer *lexer, const char *text) {
    if (!lexer_accept(lexer, text))
        lexer_reject(lexer, text);
}

struct token lexer_name(struct lexer *lexer) {
    if (lexer->token.kind != TOKEN_NAME)
        lexer_reject(lexer, "a name");
    return lexer_take(lexer);
}

static bool read_digits(const char *at, const char *end, unsigned base, uint64_t *number) {
    *number = 0;
    if (at == end)
        return false;
    for (; at < end; at++) {
        unsigned digit = is_digit(*at) ? (unsigned)(*at - '0') : (unsigned)((*at | ' ') - 'a') % 256 + 10;
        if (digit >= base || __builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit, number))
            return false;
    }
    return true;
}

/* strtod sees no decimal point, which would be the locale's: 1.25e3 goes to it as 125e1. */
static bool read_decimal_float(struct token token, uint64_t *bits) {
    static const char digits[] = "0123456789";
    char plain[1024];
    size_t whole = strspn(token.text, digits);
    const char *fraction = token.text + whole + (token.text[whole] == '.');
    size_t places = strspn(fraction, digits);
    char *end = (char *)fraction + places;
    long long exponent = (*end | ' ') == 'e' ? strtoll(end + 1, &end, 10) : 0;
    if (end != token.text + token.length || (end[-1] | ' ') == 'e' || token.length > sizeof plain - 32)
        return false;
    snprintf(plain, sizeof plain, "%.*s%.*se%lld", (int)whole, token.text, (int)places, fraction,
             (exponent < INT32_MIN ? INT32_MIN : exponent) - (long long)places);
    double number = strtod(plain, NULL);
    memcpy(bits, &number, sizeof *bits);
    return true;
}

static bool read_literal(struct token token, struct literal *literal) {
    const char *text = token.text, *end = text + token.length;
    int prefix = token.length > 2 && text[0] == '0' ? text[1] | ' ' : 0;
    literal->kind = prefix == 'f' ? LITERAL_SINGLE : LITERAL_DOUBLE;
    if (prefix == 'f' || prefix == 'd')
        return token.length == (prefix == 'f' ? 10 : 18) && read_digits(text + 2, end, 16, &literal->bits);
    if (prefix != 'x' && (memchr(text, '.', token.length) || memchr(text, 'e', token.length)))
        return read_decimal_float(token, &literal->bits);
    literal->kind = LITERAL_INTEGER;
    end -= end[-1] == 'U';
    if (prefix == 'x' || prefix == 'b')
        return read_digits(text + 2, end, prefix == 'x' ? 16 : 2, &literal->bits);
    return read_digits(text, end, text[0] == '0' ? 8 : 10, &literal->bits);
}

bool lexer_at_literal(const struct lexer *lexer) {
    return lexer->token.kind == TOKEN_NUMBER || token_is(lexer->token, "-") || token_is(lexer->token, "~");
}

struct literal lexer_literal(struct lexer *lexer) {
    bool negative = lexer_accept(lexer, "-"), inverted = lexer_accept(lexer, "~");
    struct literal literal;
    if (lexer->token.kind != TOKEN_NUMBER || !read_literal(lexer->token, &literal))
        lexer_reject(lexer, "a number");
    lexer_take(lexer);
    if (inverted)
        literal.bits = ~literal.bits;
    if (negative && literal.kind == LITERAL_INTEGER)
        literal.bits = -literal.bits;
    else if (negative)
        literal.bits ^= (uint64_t)1 << (literal.kind == LITERAL_SINGLE ? 31 : 63);
    return literal;
}

uint64_t lexer_count(struct lexer *lexer, uint64_t limit) {
    struct lexer before = *lexer;
    struct literal literal = lexer_literal(lexer);
    if (literal.kind != LITERAL_INTEGER || literal.bits > limit)
        lexer_reject(&before, "a smaller whole number");
    return literal.bits;
}

int64_t lexer_displacement(struct lexer *lexer) {
    uint64_t sum = 0;
    while (lexer_accept(lexer, "+") || token_is(lexer->token, "-"))
        sum += lexer_count(lexer, UINT64_MAX);
    return (int64_t)sum;
}

void lexer_skip_line(struct lexer *lexer) {
    scan(lexer, lexer->token.text + strcspn(lexer->token.text, "\n"));
}

void lexer_skip_past(struct lexer *lexer, char end) {
    const char *at = lexer->token.text;
    for (ptrdiff_t depth = 0;;) {
        at = skip_blanks(at + strcspn(at, end == ';' ? "{}\"/\n;" : "{}\"/\n"), &lexer->line);
        if (!*at)
            give_up(PROBLEM_INVALID, "the PTX ends before a '%c'", end);
        char mark = *at;
        at = mark == '"' ? end_of_string(at) : at + 1;
        depth += (mark == '{') - (mark == '}');
        if (mark == end && depth <= 0)
            break;
    }
    scan(lexer, at);
}
