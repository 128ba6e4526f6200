/* A kernel is written from patterns, in which $ and a letter stand for something chosen at random:
 *
 *   r w f d p  a register of 32 bits, 64 bits, f32, f64 or a predicate; any thread may change these
 *   u          a register that is the same throughout a block
 *   i          an r, a u, a constant or a coordinate      k  a constant      s  a number below 8
 *   c          a comparison                               o  a slot
 *   x, l, g    a statement that leaves in x an index into the input, in l one into shared memory, or a guard
 * in q A          one that leaves in a the address of the input's word x
 *
 * t is the thread's number in its block, id its number in the grid, and h a digest of what it has seen. NaNs
 * never become integers, since their bits may differ. */
#include "cpu/kernel/random_kernel.h"

#include "cpu/kernel/renaming.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define PATTERNS(name, ...) static const char *const name[] = {__VA_ARGS__, NULL}

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long patterns take several lines */
PATTERNS(constants, "0", "1", "2", "3", "4", "7", "16", "31", "32", "33", "255", "-1", "-32", "0x7ffffff0",
         "0x80000000", "0xfffffff0", "0x9e3779b1");
PATTERNS(operands, "$r", "$r", "$r", "$u", "$k", "$k", "t", "id", "tx", "ty", "lane", "warp");
PATTERNS(comparisons, "eq", "ne", "lt", "le", "gt", "ge");

PATTERNS(arithmetic, "mov.u32 $r, $i;", "mov.u32 $r, $u;", "add.u32 $r, $i, $i;", "add.u32 $r, $r, $k;",
         "sub.u32 $r, $i, $i;", "mul.lo.u32 $r, $i, $i;", "mad.lo.s32 $r, $i, $k, $i;",
         "mul.hi.s32 $r, $r, $i;", "div.s32 $r, $r, $i;", "rem.u32 $r, $i, $i;", "div.u32 $r, $i, $k;",
         "min.s32 $r, $r, $i;", "max.u32 $r, $r, $i;", "and.b32 $r, $i, $i;", "or.b32 $r, $i, $i;",
         "xor.b32 $r, $i, $i;", "shl.b32 $r, $i, $s;", "shl.b32 $r, $r, $i;", "shr.s32 $r, $i, $s;",
         "shr.u32 $r, $r, $i;", "neg.s32 $r, $r;", "abs.s32 $r, $r;", "popc.b32 $r, $r;", "clz.b32 $r, $r;",
         "brev.b32 $r, $r;", "prmt.b32 $r, $r, $r, $i;", "bfe.s32 $r, $r, $s, 9;", "selp.b32 $r, $i, $i, $p;",
         "setp.$c.s32 $p, $i, $i;", "setp.$c.u32 $p, $i, $i;", "and.pred $p, $p, $p;", "xor.pred $p, $p, $p;",
         "mul.wide.s32 $w, $i, $i;", "mad.wide.u32 $w, $i, $k, $w;", "cvt.s64.s32 $w, $r;",
         "cvt.u64.u32 $w, $r;", "add.s64 $w, $w, $w;", "mul.lo.s64 $w, $w, $w;", "shr.s64 $w, $w, $i;",
         "shl.b64 $w, $w, $s;", "mov.b64 {$r, x}, $w; add.u32 h, h, x;", "cvt.u32.u64 $r, $w;",
         "setp.$c.s64 $p, $w, $w;", "cvt.rn.f32.s32 $f, $r;", "cvt.rn.f32.u32 $f, $u;", "add.f32 $f, $f, $f;",
         "mul.f32 $f, $f, 0.375;", "fma.rn.f32 $f, $f, $f, $f;", "div.rn.f32 $f, $f, $f;",
         "sqrt.rn.f32 $f, $f;", "max.f32 $f, $f, $f;", "add.ftz.f32 $f, $f, $f;", "cvt.rni.f32.f32 $f, $f;",
         "cvt.rzi.s32.f32 $r, $f;", "setp.$c.f32 $p, $f, $f;", "selp.f32 $f, $f, $f, $p;",
         "cvt.f64.f32 $d, $f;", "fma.rn.f64 $d, $d, $d, $d;", "cvt.rn.f32.f64 $f, $d;",
         "mad.lo.u32 h, h, 31, $r;", "mad.lo.u32 h, h, 31, $r;", "mad.lo.u32 h, h, 31, $r;");

/* What turns numbers that rise with the thread into others that nearly always do. */
PATTERNS(regular_arithmetic, "add.u32 $r, id, $k;", "add.u32 $r, t, $u;", "mad.lo.u32 $r, tx, $k, $u;",
         "add.u32 $r, $r, $u;", "sub.u32 $r, $k, $r;", "shl.b32 $r, $r, $s;", "and.b32 $r, $r, $k;",
         "or.b32 $r, $r, $k;", "shr.u32 $r, $r, $s;", "shr.s32 $r, $r, 5;", "div.s32 $r, $r, $u;",
         "div.u32 $r, $r, 48;", "rem.u32 $r, $r, $u;", "rem.s32 $r, $r, 96;", "min.s32 $r, $r, $u;",
         "max.u32 $r, $r, $k;", "mul.hi.u32 $r, $r, 0xaaaaaaab;", "setp.$c.s32 $p, $r, $u;",
         "setp.$c.u32 $p, $r, $k;", "selp.b32 $r, $r, $r, $p;", "add.u32 $r, turn, $r;",
         "mul.wide.s32 a, $r, 12; shr.u64 a, a, 30; cvt.u32.u64 $r, a;",
         "cvt.u64.u32 a, $r; add.s64 a, a, $w; mov.b64 {x, $r}, a;");

PATTERNS(uniform_arithmetic, "add.u32 $u, $u, $k;", "mad.lo.u32 $u, $u, $k, $u;", "shr.u32 $u, $u, $s;",
         "xor.b32 $u, $u, number;", "and.b32 x, $u, 4095; $A ld.global.u32 $u, [a];");

/* Those that are not masked stay below 4,096 by themselves, and so are regular throughout. */
PATTERNS(indices, "mov.u32 x, id;", "add.u32 x, t, $s;", "and.b32 x, $u, 1023; add.u32 x, x, t;",
         "sub.u32 x, 4095, id;", "shl.b32 x, id, 1;", "mad.lo.u32 x, t, 3, $s;", "and.b32 x, $u, 4095;",
         "and.b32 x, $i, 4095;", "add.u32 x, id, $i; and.b32 x, x, 4095;",
         "add.u32 x, t, 4090; and.b32 x, x, 4095;", "and.b32 x, ty, 15; mad.lo.u32 x, x, 100, tx;",
         "shr.u32 x, id, $s;", "mad.lo.u32 x, warp, 96, lane;", "and.b32 x, $r, 1023; add.u32 x, x, id;",
         "selp.b32 x, id, t, $p;", "rem.u32 x, id, 48;", "xor.b32 x, id, $s;", "min.u32 x, id, 40;",
         "add.u32 x, t, turn;");
PATTERNS(shared_indices, "rem.u32 l, $i, threads;", "add.u32 l, t, $s; rem.u32 l, l, threads;",
         "mov.u32 l, tx;", "mov.u32 l, ty;", "mov.u32 l, 0;", "sub.u32 l, threads, t; sub.u32 l, l, 1;",
         "shr.u32 l, t, $s;");
PATTERNS(addresses, "mad.wide.u32 a, x, 4, in;", "mul.wide.s32 a, x, 4; add.s64 a, in, a;",
         "cvt.s64.s32 a, x; shl.b64 a, a, 2; add.s64 a, a, in;",
         "shl.b32 y, x, 2; cvt.u64.u32 a, y; add.s64 a, a, in;");
PATTERNS(guards, "mov.pred q, $p;", "setp.$c.u32 q, $i, $i;", "setp.$c.s32 q, id, 45;",
         "setp.eq.u32 q, lane, $s;", "and.b32 y, $r, 1; setp.eq.u32 q, y, 0;",
         "and.b32 y, h, 12; setp.ne.u32 q, y, 0;", "setp.lt.u32 q, tx, $s;");

PATTERNS(accesses, "$x $A ld.global.u32 $r, [a];", "$x $A ld.global.nc.u32 $r, [a];", "$x $A ld.u32 $r, [a];",
         "$x $A $g @q ld.global.u32 $r, [a];", "$x $A ld.global.f32 $f, [a];",
         "$x $A ld.global.s16 $r, [a+2];", "$x cvt.u64.u32 a, x; add.s64 a, a, in; ld.global.s8 $r, [a+$s];",
         "$x mad.wide.u32 a, x, 2, in; ld.global.u16 $r, [a];",
         "$x shr.u32 x, x, 1; mad.wide.u32 a, x, 8, in; ld.global.u64 $w, [a];",
         "and.b32 x, id, 1023; mad.wide.u32 a, x, 16, in; ld.global.v4.u32 {r0, r3, r5, r6}, [a];",
         "mad.wide.u32 a, id, 8, in; ld.global.v2.u32 {r1, r2}, [a];",
         /* Lanes that do not take part would reach past either end. */
         "add.u32 x, id, 4059; $A setp.lt.u32 q, x, 4096; @q ld.global.u32 $r, [a];",
         "sub.s32 x, id, 13; mad.wide.s32 a, x, 4, in; setp.ge.s32 q, x, 0; @q ld.global.u32 $r, [a];",
         "mad.wide.u32 a, all, $o, column; st.global.u32 [a], $r;",
         "mad.wide.u32 a, all, $o, column; ld.u32 $r, [a];",
         "$g mad.wide.u32 a, all, $o, column; @q st.u32 [a], h;",
         "mad.wide.u32 a, 4, $o, row; st.global.u32 [a], $i;",
         "and.b32 x, $i, 31; mad.wide.u32 a, x, 4, row; st.global.u8 [a+1], $r;",
         "st.global.v4.u32 [row+16], {$r, $r, $r, h};", "ld.global.v2.u32 {r4, r7}, [row+24];",
         "st.global.u64 [row+8], $w;", "atom.global.exch.b32 $r, [column], h;",
         "atom.cas.b32 $r, [row], 0, $r;",
         "and.b32 x, $i, 15; mad.wide.u32 a, x, 4, out; red.global.add.u32 [a], $i;",
         "$g @q red.global.max.s32 [out+64], $r;", "red.global.add.u64 [out+72], $w;",
         "red.add.f32 [out+80], 1.0;",
         "and.b32 x, $i, 7; shl.b32 x, x, 2; mov.u32 y, tally; add.u32 x, x, y; red.shared.add.u32 [x], $i;",
         "and.b32 x, $i, 3; mov.u64 a, own; mad.wide.u32 a, x, 4, a; st.local.u32 [a], $r;",
         "and.b32 x, $i, 3; mov.u64 a, own; mad.wide.u32 a, x, 4, a; ld.local.u32 $r, [a];",
         "mov.u64 a, own; cvta.local.u64 a, a; selp.b64 a, a, row, $p; st.u32 [a+4], h; ld.u32 $r, [a+8];",
         "cvt.u64.u32 a, mine; cvta.shared.u64 a, a; selp.b64 a, a, in, $p; ld.u32 $r, [a];",
         "st.shared.u32 [mine], $r;", "ld.shared.u32 $r, [mine];");

PATTERNS(calls, "{ .param .b32 v, w; st.param.b32 [v], $i; call (w), stir, (v); ld.param.b32 $r, [w]; }");

PATTERNS(
    in_warps, "shfl.sync.bfly.b32 $r, $r, $s, 31, -1;", "shfl.sync.down.b32 $r|$p, $r, 16, 31, -1;",
    "shfl.sync.up.b32 $r|$p, $r, $s, 0, -1;", "shfl.sync.idx.b32 $r, $r, $i, 31, -1;",
    "shfl.sync.idx.b32 $r, $r, $s, 0x181f, -1;", "shfl.sync.down.b32 $r, $r, $u, 0x101f, -1;",
    "shfl.sync.bfly.b32 f0, $f, 8, 31, -1; add.f32 $f, $f, f0;", "vote.sync.ballot.b32 $r, $p, -1;",
    "vote.sync.any.pred $p, $p, -1;", "vote.sync.all.pred $p, !$p, -1;", "redux.sync.add.u32 $r, $r, -1;",
    "redux.sync.min.s32 $r, $r, -1;", "and.b32 x, $r, 3; match.any.sync.b32 $r, x, -1;", "bar.warp.sync -1;",
    "$g vote.sync.ballot.b32 y, q, -1; bfind.u32 x, y; @q shfl.sync.idx.b32 $r, $r, x, 31, y;",
    "$g vote.sync.ballot.b32 y, q, -1; @q redux.sync.xor.b32 $r, $r, y;",
    "st.shared.u32 [mine], $r; bar.warp.sync -1; xor.b32 x, t, $s; mov.u32 y, board; mad.lo.u32 x, x, 4, y;"
    " ld.shared.u32 $r, [x]; bar.warp.sync -1;");

PATTERNS(in_blocks, "bar.sync 0;", "bar.red.popc.u32 $r, 0, $p;", "bar.red.or.pred $p, 0, $p;",
         "st.shared.u32 [mine], $r; bar.sync 0; $l mov.u32 y, board; mad.lo.u32 l, l, 4, y; ld.shared.u32 "
         "$r, [l]; bar.sync 0;",
         "$g @q st.shared.u32 [mine], h; bar.sync 0; $l mov.u32 y, board; mad.lo.u32 l, l, 4, y; "
         "ld.shared.u32 x, [l];"
         " add.u32 h, h, x; bar.sync 0;",
         "bar.sync 0; ld.shared.u32 $u, [board]; ld.shared.u32 $r, [tally+12]; bar.sync 0;");

PATTERNS(
    wild_accesses, "add.u32 x, id, 4070; $A $g @q ld.global.u32 $r, [a];",
    "sub.s32 x, id, $s; mad.wide.s32 a, x, 4, in; ld.u32 $r, [a];",
    "mad.wide.u32 a, id, 4, in; $g @q ld.global.u32 $r, [a+2];",
    "mad.wide.u32 a, t, 8, in; $g @q ld.global.v4.u32 {r0, r1, r2, r3}, [a];",
    "$g selp.b64 a, 64, column, q; st.global.u32 [a], h;", "$g mov.u64 a, 0; @q ld.global.u32 $r, [a];",
    "$g selp.b64 a, -4, row, q; atom.add.u32 $r, [a], 1;", "$g @q st.shared.u32 [mine+0x100000], h;",
    "mad.lo.u32 x, t, -4, 0; $g @q ld.shared.u32 y, [x+-4];",
    "mov.u64 a, own; $g @q ld.local.u32 $r, [a+0x1000000];",
    /* Consecutive only until the 32 bits wrap. */
    "add.u32 x, t, 0xfffffff0; mad.wide.u32 a, x, 4, in; sub.s64 a, a, 0x3ffffffc0; ld.global.u32 $r, [a];",
    "add.s32 x, t, 0x7ffffff0; mad.wide.s32 a, x, 4, in; sub.s64 a, a, 0x1ffffffc0; ld.global.u32 $r, [a];",
    "$g @q trap;");
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static const char declarations[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    ".func (.param .b32 y) stir(.param .b32 x) { .reg .b32 a, b; .reg .pred p; ld.param.b32 a, [x];\n"
    "shr.u32 b, a, 7; add.u32 a, a, b; and.b32 b, a, 3; setp.eq.u32 p, b, 1; @p add.u32 a, a, 1; "
    "st.param.b32 [y], a; }\n"
    ".entry k(.param .u64 input, .param .u64 output, .param .u32 given) {\n" RENAMED_REGISTERS
    ".reg .b32 id, ty, lane, warp, all, number, mine; .reg .b64 in, out;\n"
    ".shared .align 4 .b32 board[1024], tally[8]; .local .align 16 .b32 own[4];\n";

static const char start[] =
    "ld.param.u64 in, [input]; ld.param.u64 out, [output]; ld.param.u32 number, [given];\n"
    "mov.u32 tx, %tid.x; mov.u32 ty, %tid.y; mov.u32 x, %tid.z; mov.u32 y, %ntid.y; mov.u32 l, %ntid.x;\n"
    "mad.lo.u32 t, x, y, ty; mad.lo.u32 t, t, l, tx; mul.lo.u32 threads, l, y; mov.u32 x, %ntid.z;\n"
    "mul.lo.u32 threads, threads, x; mov.u32 u0, %ctaid.x; mov.u32 u1, %ctaid.y; mov.u32 x, %nctaid.x;\n"
    "mad.lo.u32 u0, u1, x, u0; mad.lo.u32 id, u0, threads, t; mov.u32 u1, number; mov.u32 u2, $k;\n"
    "mov.u32 lane, %laneid; shr.u32 warp, t, 5; mov.u32 all, 8192; mov.u32 turn, 0; mov.u32 x, board;\n"
    "mad.lo.u32 mine, t, 4, x; mad.wide.u32 column, id, 4, out; add.s64 column, column, 256;\n"
    "mad.wide.u32 row, id, 128, out; add.s64 row, row, 262400; mad.wide.u32 a, id, 4, in; ld.global.u32 h, "
    "[a];\n"
    "mov.u32 r0, t; mov.u32 r1, h; mov.u32 r2, number; mov.u32 r3, $k; mov.u32 r4, id; shr.u32 r5, h, 27;\n"
    "mov.u32 r6, tx; mov.u32 r7, u0; cvt.u64.u32 w0, h; cvt.s64.s32 w1, t; mov.u64 w2, $k; cvt.rn.f32.u32 "
    "f0, t;\n"
    "mov.b32 f1, h; mov.f32 f2, 1.5; cvt.rn.f64.s32 d0, h; mov.f64 d1, 0.25;\n"
    "setp.lt.s32 p0, h, 0; setp.lt.u32 p1, t, 20; setp.$c.u32 p2, u0, 1;\n"
    "st.local.v4.u32 [own], {t, h, 3, 4}; st.shared.u32 [mine], id;\n";

PATTERNS(outputs, "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "u0", "u1", "u2");

/* Which threads are sure to be at a statement together. */
enum company { ALONE, WITH_WARP, WITH_BLOCK };

struct writer {
    struct renaming renaming;
    struct text chosen;
    uint64_t random;
    unsigned labels, statements_left, wild_left;
    bool has_warps, has_barriers, has_calls, has_exits;
};

static uint32_t below(struct writer *writer, uint32_t bound) {
    return next_random(&writer->random, bound);
}

static const char *any(struct writer *writer, const char *const *patterns) {
    uint32_t count = 0;
    while (patterns[count])
        count++;
    return patterns[below(writer, count)];
}

static void expand(struct writer *writer, const char *pattern) {
    static const char families[] = "ikcxlgA", registers[] = "rwfdpu";
    static const char *const *const patterns[] = {operands,       constants, comparisons, indices,
                                                  shared_indices, guards,    addresses};
    for (; *pattern; pattern++)
        if (*pattern != '$')
            text_add_bytes(&writer->chosen, pattern, 1);
        else if (strchr(families, *++pattern))
            expand(writer, any(writer, patterns[strchr(families, *pattern) - families]));
        else if (strchr(registers, *pattern))
            text_format(&writer->chosen, "%c%u", *pattern,
                        below(writer, *pattern == 'r'   ? 8
                                      : *pattern == 'd' ? 2
                                                        : 3));
        else
            text_format(&writer->chosen, "%u", below(writer, *pattern == 's' ? 8 : SLOTS - 1));
}

PRINTF_LIKE(2) static void put(struct writer *writer, const char *format, ...) {
    char pattern[2000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pattern, sizeof pattern, format, arguments);
    va_end(arguments);
    expand(writer, pattern);
    write_renamed(&writer->renaming, text_string(&writer->chosen));
    text_free(&writer->chosen);
}

/* Chooses the variables whose changes outlast a choice or a loop. */
static struct names pin_some(struct writer *writer, uint32_t one_in) {
    for (int variable = 0; variable < LASTING_VARIABLES; variable++)
        if (variable == LASTING_VARIABLES - 1 || !below(writer, one_in))
            pin_variable(&writer->renaming, variable);
    return writer->renaming.names;
}

/* Leaves in x a number that the company shares, and gives that company. */
static enum company write_condition(struct writer *writer, enum company company) {
    static const char *const sources[] = {"add.u32 x, $r, $i;", "add.u32 x, warp, $u;", "shr.u32 x, $u, $s;"};
    enum company narrowed = below(writer, 3);
    put(writer, "%s", sources[narrowed]);
    return narrowed < company ? narrowed : company;
}

static void write_statements(struct writer *writer, enum company company, unsigned depth, unsigned escape);

static void write_choice(struct writer *writer, enum company company, unsigned depth, unsigned escape) {
    unsigned label = ++writer->labels;
    struct names names = pin_some(writer, 3);
    company = write_condition(writer, company);
    put(writer, "%s @q bra else%u;\n",
        company || below(writer, 2) ? "and.b32 x, x, 3; setp.$c.u32 q, x, 1;" : "$g", label);
    write_statements(writer, company, depth + 1, escape);
    put(writer, "bra end%u;\nelse%u:\n", label, label);
    writer->renaming.names = names;
    if (below(writer, 2))
        write_statements(writer, company, depth + 1, escape);
    put(writer, "end%u:\n", label);
    writer->renaming.names = names;
}

/* Only a loop that threads go round alone may be left from within, and then also for the end of an outer one.
 */
static void write_loop(struct writer *writer, enum company company, unsigned depth, unsigned escape) {
    static const char *const counts[] = {"mov.u32 i%u, 0; and.b32 x, x, 3;",
                                         "mov.u32 i%u, t; and.b32 x, x, 127;"};
    unsigned label = ++writer->labels;
    struct names names = pin_some(writer, 3);
    company = write_condition(writer, company);
    bool strides = !below(writer, 3);
    company = strides ? ALONE : company;
    put(writer, "{ .reg .b32 i%u, n%u;\n", label, label);
    put(writer, counts[strides], label);
    put(writer, "mov.u32 n%u, x;\n", label);
    if (strides || below(writer, 2))
        put(writer, "setp.ge.u32 q, i%u, n%u; @q bra end%u;\n", label, label, label);
    put(writer, "loop%u:\n", label);
    put(writer, "mov.u32 turn, i%u;\n", label);
    write_statements(writer, company, depth + 1, company ? 0 : escape && below(writer, 2) ? escape : label);
    put(writer, "next%u:\n", label);
    put(writer, "add.u32 i%u, i%u, %d; setp.lt.u32 q, i%u, n%u; @q bra loop%u;\nend%u:\n", label, label,
        strides ? 32 : 1, label, label, label, label);
    put(writer, "mad.lo.u32 h, h, 5, i%u; }\n", label);
    writer->renaming.names = names;
}

static const char *const *choose_family(const struct writer *writer, uint32_t kind, enum company company) {
    return kind >= 30 && kind < 32 && writer->has_calls                               ? calls
           : kind >= 32 && kind < 42 && writer->has_warps && company >= WITH_WARP     ? in_warps
           : kind >= 42 && kind < 50 && writer->has_barriers && company == WITH_BLOCK ? in_blocks
           : kind >= 50 && kind < 54 && company == WITH_BLOCK                         ? uniform_arithmetic
           : kind >= 54 && kind < 66                                                  ? regular_arithmetic
           : kind >= 76                                                               ? accesses
                                                                                      : arithmetic;
}

static void write_statement(struct writer *writer, enum company company, unsigned depth, unsigned escape) {
    uint32_t kind = below(writer, 100);
    if (kind < 9 && depth < 4) {
        write_choice(writer, company, depth, escape);
    } else if (kind < 16 && depth < 3) {
        write_loop(writer, company, depth, escape);
    } else if (kind < 22 && escape) {
        put(writer, "$g @q bra %s%u;\n", below(writer, 2) ? "end" : "next", escape);
    } else if (kind >= 22 && kind < 24 && writer->has_exits && depth) {
        put(writer, "$g @q st.global.u32 [row+124], h; @q ret;\n");
    } else if (kind >= 24 && kind < 30 && writer->wild_left) {
        writer->wild_left--;
        put(writer, "%s\n", any(writer, wild_accesses));
    } else {
        put(writer, "%s\n", any(writer, choose_family(writer, kind, company)));
    }
}

/* Every new value of an r goes into the digest, since it may be seen nowhere else. */
static void write_statements(struct writer *writer, enum company company, unsigned depth, unsigned escape) {
    struct names before = writer->renaming.names;
    for (unsigned count = depth ? 1 + below(writer, 6) : ~0U; count && writer->statements_left; count--) {
        writer->statements_left--;
        write_statement(writer, company, depth, escape);
        for (int r = 0; r < 8; r++)
            if (before.numbers[r] != writer->renaming.names.numbers[r])
                put(writer, "mad.lo.u32 h, h, 31, r%d;\n", r);
        before = writer->renaming.names;
    }
}

static void write_end(struct writer *writer) {
    for (int i = 0; outputs[i]; i++)
        put(writer, "mad.lo.u32 h, h, 33, %s;\n", outputs[i]);
    for (int i = 0; i < 3; i++)
        put(writer,
            "mov.b64 {x, y}, w%d; xor.b32 x, x, y; mad.lo.u32 h, h, 33, x; @p%d add.u32 h, h, 77;\n"
            "setp.nan.f32 q, f%d, f%d; selp.b32 x, 1, f%d, q; mad.lo.u32 h, h, 33, x;\n",
            i, i, i, i, i);
    put(writer, "mad.wide.u32 a, all, 31, column; st.global.u32 [a], h; }\n");
}

struct random_kernel make_random_kernel(uint64_t seed) {
    static const unsigned shapes[][3] = {
        {32, 1, 1}, {64, 1, 1}, {128, 1, 1},  {256, 1, 1}, {16, 16, 1}, {8, 4, 2},  {32, 3, 1}, {4, 24, 1},
        {48, 2, 1}, {1, 32, 1}, {1024, 1, 1}, {64, 2, 2},  {1, 1, 1},   {70, 1, 1}, {33, 3, 1}, {5, 7, 3}};
    struct random_kernel kernel = {0};
    struct writer writer = {.renaming.out = &kernel.ptx, .random = (seed + 1) * 0x9E3779B97F4A7C15};
    memcpy(kernel.shape, shapes[below(&writer, COUNT_OF(shapes))], sizeof kernel.shape);
    unsigned threads = kernel.shape[0] * kernel.shape[1] * kernel.shape[2];
    kernel.grid[1] = 1 + below(&writer, 2);
    kernel.grid[0] = 1 + below(&writer, threads > 32 ? MOST_THREADS / threads / kernel.grid[1] : 32);
    kernel.grid[2] = 1;
    kernel.number = below(&writer, 2) ? below(&writer, 64) : below(&writer, ~0U);
    writer.statements_left = 3 + below(&writer, 40);
    writer.wild_left = !below(&writer, 6);
    writer.has_exits = !below(&writer, 5);
    writer.has_warps = threads % 32 == 0 && !writer.has_exits && below(&writer, 4);
    writer.has_barriers = below(&writer, 3);
    writer.has_calls = !below(&writer, 8);
    text_add(&kernel.ptx, declarations);
    put(&writer, "%s", start);
    if (!below(&writer, 8))
        pin_some(&writer, 1);
    if (writer.has_barriers)
        put(&writer, "setp.eq.u32 q, t, 0; @q st.shared.u32 [tally+12], 0; bar.sync 0;\n");
    write_statements(&writer, WITH_BLOCK, 0, 0);
    write_end(&writer);
    return kernel;
}
