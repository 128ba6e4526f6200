"""Prints the instruction forms that test_instructions records on a GPU, one a line.

Columns, separated by tabs: the types of the result d and of the inputs a, b, c and e; the error allowed; the
PTX. The PTX may also use the predicates p and q, the 32-bit t and u, the 64-bit w, and 16 bytes of its own at
the global address m and at the shared address s.
"""

import itertools
import re
from collections.abc import Iterator

SIGNED = "s16,s32,s64"
INTEGERS = f"{SIGNED},u16,u32,u64"
WORDS = "s32,s64,u32,u64"
BITS = "b16,b32,b64"
F16 = "f16,f16x2"
BF16 = "bf16,bf16x2"
ROUND = "<.rn,.rz,.rm,.rp>"
TO_INTEGRAL = "<.rni,.rzi,.rmi,.rpi>"
FTZ = "<,.ftz>"
FLOAT_TESTS = "<eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan>"
EXACT = "exact"

# (what T stands for, types, PTX[, error]). W is twice as wide as T, B is T's bits, and <x,y> gives a form
# each. The type n is a small count. The error is "ulps:N", or "abs:N" for 2**-N while the result is below 1.
FORMS: list[tuple[str, ...]] = [
    (INTEGERS, "T T T", "<add,sub,mul.lo,mul.hi,min,max>.T d,a,b"),
    (INTEGERS, "T T T", "setp.eq.T p,b,0; <div,rem>.T d,a,b; @p mov.T d,0"),
    (INTEGERS, "T T T T", "mad<.lo,.hi>.T d,a,b,c"),
    (INTEGERS, "T T T T", "sad.T d,a,b,c"),
    ("s16,u16,s32,u32", "W T T", "mul.wide.T d,a,b"),
    ("s16,u16,s32,u32", "W T T W", "mad.wide.T d,a,b,c"),
    ("s32", "T T T", "<add,sub>.sat.T d,a,b"),
    ("s32", "T T T T", "<mad,mad24>.hi.sat.T d,a,b,c"),
    ("s32,u32", "T T T", "mul24<.lo,.hi>.T d,a,b"),
    ("s32,u32", "T T T T", "mad24<.lo,.hi>.T d,a,b,c"),
    ("s32,u32", "T T T T", "<dp4a,dp2a.lo,dp2a.hi>.T<.s32,.u32> d,a,b,c"),
    (SIGNED, "T T", "<abs,neg>.T d,a"),
    ("u32,s64", "T T T T", "add.cc.T d,a,b; <addc,addc.cc>.T d,c,a; addc.T d,d,0"),
    ("u32,s64", "T T T T", "sub.cc.T d,a,b; <subc,subc.cc>.T d,c,a; subc.T d,d,0"),
    ("u32,s64", "T T T T", "<sub,add>.cc.T d,a,b; <addc,subc>.T d,c,d"),
    (WORDS, "T T T T", "mad<.lo,.hi>.cc.T d,a,b,c; madc<.lo,.hi>.cc.T d,a,c,d; addc.T d,d,0"),
    (f"{BITS},pred", "T T T", "<and,or,xor>.T d,a,b"),
    (f"{BITS},pred", "T T", "<not,mov>.T d,a"),
    (BITS, "T T", "cnot.T d,a"),
    (BITS, "T T n", "<shl,shr>.T d,a,b"),
    (INTEGERS, "T T n", "shr.T d,a,b"),
    ("b32,s32,b64,s64", "T T", "shr.T d,a,<0,7,31,32,64>"),
    ("b32,b64", "T T", "shl.T d,a,<0,7,31,32,64>"),
    ("b32,b64", "u32 T", "<popc,clz>.T d,a"),
    ("b32,b64", "T T", "brev.T d,a"),
    (WORDS, "u32 T", "bfind<,.shiftamt>.T d,a"),
    (WORDS, "T T byte byte", "bfe.T d,a,b,c"),
    ("b32,b64", "T T T byte byte", "bfi.T d,a,b,c,e"),
    ("b32", "T T T n", "shf<.l,.r><.clamp,.wrap>.T d,a,b,c"),
    ("b32", "T T T T", "prmt.T<,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16> d,a,b,c"),
    ("b32", "T T T T", "lop3.T d,a,b,c,<0,0x1a,0x80,0x96,0xe8,0xff>"),
    ("s32,u32", "T T T T", "v<add,sub,absdiff,min,max><2,4>.T.T<.s32,.u32><,.sat,.add> d,a,b,c"),
    ("s32,u32", "T T T", "v<add,sub,absdiff,min,max>.T.T<.s32,.u32><,.sat> d,a,b"),
    ("s32,u32", "T T T T", "v<add,absdiff>.T.T.T.add d,a,b,c"),
    ("s32,u32", "T T n T", "vsh<l,r>.T.T.u32<.clamp,.wrap>.add d,a,b,c"),
    ("s16x2,u16x2", "b32 b32 b32", "<add,min,max>.T d,a,b"),
    ("s16x2,s32", "b32 b32 b32", "<min,max>.relu.T d,a,b"),
    ("s16,u16", "b32 s32 s32", "cvt.pack.sat.T.s32 d,a,b"),
    ("s8,u8", "b32 s32 s32 b32", "cvt.pack.sat.T.s32.b32 d,a,b,c"),
    (
        "b128",
        "b64 b64 b64",
        ".reg .T x,y; mov.T x,{a,b}; st.T [m],x; ld.T y,[m]; mov.T {w,d},y; sub.u64 d,d,w",
    ),
    (
        "u64",
        "T T T",
        "stacksave.T m; alloca.T w,24,8; st.local.T [w+16],a; alloca.T d,8; st.local.T [d],b; "
        "ld.local.T d,[w+16]; stackrestore.T m",
    ),
    ("b32", "T n n", "bmsk<.clamp,.wrap>.T d,a,b"),
    ("s32,u32", "T T n", "szext<.clamp,.wrap>.T d,a,b"),
    ("b32", "T T n n", "and.T t,b,31; and.T u,c,15; sub.s32 u,u,7; fns.T d,a,t,u"),
    ("b32", "W T T", "mov.W d,{a,b}"),
    ("b16", "W T T", "mov.W d,{a,b}"),
    ("b16", "b64 T T T T", "mov.b64 d,{a,b,c,e}"),
    ("b16,b32", "T W", "mov.W <{d|_},{_|d}>,a"),
    (f"{BITS},f32,f64", "B T T pred", "selp.T d,a,b,c"),
    ("b16,u64", "T T T s32", "slct.T.s32 d,a,b,c"),
    ("b32", "T T T f32", f"slct{FTZ}.T.f32 d,a,b,c"),
    (INTEGERS, "pred T T", "setp.<eq,ne,lt,le,gt,ge>.T d,a,b"),
    ("u32", "pred T T", "setp.<lo,ls,hi,hs>.T d,a,b"),
    ("s32", "pred T T pred", "setp.lt.<and,or,xor>.T <d|p,p|d>,a,b,<c,!c>"),
    ("u32,s32,f32", "T s16 s16", "set.le.T.s16 d,a,b"),
    ("u32,f32,f16", "T f32 f32 pred", f"set.gtu.or{FTZ}.T.f32 d,a,b,c"),
    ("f16,f16x2,bf16,bf16x2", "T T T", "set.<lt,neu>.T.T d,a,b"),
    ("f16,f16x2,bf16x2", "u32 T T", "set.ge.u32.T d,a,b"),
    ("f32,f64,f16", "pred T T", f"setp.{FLOAT_TESTS}.T d,a,b"),
    ("f32,f16", "pred T T", "setp.<eq,ltu>.ftz.T d,a,b"),
    ("bf16", "pred T T", "setp.<eq,ltu>.T d,a,b"),
    ("f16x2,bf16x2", "pred T T", "setp.lt.T <d|p,p|d>,a,b"),
    ("f32,f64", "pred T", "testp.<finite,infinite,number,notanumber,normal,subnormal>.T d,a"),
    ("f32,f64", "T T T", "<add,sub,mul,min,max,copysign>.T d,a,b"),
    ("f32,f64", "T T", "<abs,neg>.T d,a"),
    ("f32", "T T", "<abs,neg>.ftz.T d,a"),
    ("f32", "T T T", f"<add,sub,mul>{ROUND}<,.ftz,.sat>.T d,a,b"),
    ("f32", "T T T T", f"fma{ROUND}<,.ftz,.sat>.T d,a,b,c"),
    ("f32", "T T T", f"div{ROUND}{FTZ}.T d,a,b"),
    ("f32", "T T", f"<rcp,sqrt>{ROUND}{FTZ}.T d,a"),
    ("f32", "T T T", "<min,max><.ftz,.NaN,.xorsign.abs,.NaN.xorsign.abs>.T d,a,b"),
    ("f64", "T T T", f"<add,sub,mul,div>{ROUND}.T d,a,b"),
    ("f64", "T T T T", f"fma{ROUND}.T d,a,b,c"),
    ("f32,f64", "T T T T", "mad.rn.T d,a,b,c"),
    ("f64", "T T", f"<rcp,sqrt>{ROUND}.T d,a"),
    (F16, "T T T", "<add,sub,mul><,.ftz,.sat>.T d,a,b"),
    (F16, "T T T T", "fma.rn<,.ftz,.sat,.relu>.T d,a,b,c"),
    (BF16, "T T T", "<add,sub,mul>.T d,a,b"),
    (BF16, "T T T T", "fma.rn<,.relu>.T d,a,b,c"),
    (f"{F16},{BF16}", "T T T", "<min,max><,.NaN>.T d,a,b"),
    (f"{F16},{BF16}", "T T", "<abs,neg>.T d,a"),
    ("f16", "T T", "<abs,neg>.ftz.T d,a"),
    ("f32", "T T", f"<ex2,rsqrt,sqrt,rcp>.approx{FTZ}.T d,a", "ulps:2"),
    ("f32", "T T", f"lg2.approx{FTZ}.T d,a", "abs:22"),
    ("f32", "T angle", f"<sin,cos>.approx{FTZ}.T d,a", "abs:20"),
    ("f32", "T T", "tanh.approx.T d,a", "ulps:8192"),
    ("f32", "T T T", f"div<.approx,.full>{FTZ}.T d,a,b", "ulps:2"),
    ("f64", "T T", "rsqrt.approx.T d,a", "ulps:2"),
    ("f64", "T T", "<rcp,rsqrt>.approx.ftz.T d,a", "ulps:8589934592"),
    ("f16", "T T", "<ex2,tanh>.approx.T d,a", "ulps:2"),
    ("bf16", "T T", "<ex2.approx.ftz,tanh.approx>.T d,a", "ulps:2"),
    *[
        (f"s8,u8,{INTEGERS}", f"T {source}", f"cvt.T.{source} d,a")
        for source in ("s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64")
    ],
    ("s8,u8,s16,u16,u32,u64", "T s32", "cvt.sat.T.s32 d,a"),
    ("s8,u8,s16,u16,s32", "T u32", "cvt.sat.T.u32 d,a"),
    ("s8,u16,s32,u32,u64", "T s64", "cvt.sat.T.s64 d,a"),
    ("s8,u16,s32,u32,s64", "T u64", "cvt.sat.T.u64 d,a"),
    ("s8,u8,s16,u16,s32", "s64 s64", "cvt.<s64,s16>.T d,a"),
    *[(WORDS, f"{to} T", f"cvt{ROUND}.{to}.T d,a") for to in ("f16", "bf16", "f32", "f64")],
    ("s8,u8,s16,u16", "f32 T", "cvt.rn.f32.T d,a"),
    ("s16,u16", "f16 T", "cvt.rn.f16.T d,a"),
    *[(WORDS, f"T {source}", f"cvt{TO_INTEGRAL}.T.{source} d,a") for source in ("f16", "f32", "f64")],
    *[("s8,u8,s16,u16", f"T {source}", f"cvt.rzi.T.{source} d,a") for source in ("f16", "f32", "f64")],
    ("s16,u32,s64", "T bf16", "cvt<.rni,.rzi>.T.bf16 d,a"),
    ("s32", "T f32", "cvt<.rmi,.rpi>.ftz.T.f32 d,a"),
    ("f16,bf16,f32,f64", "T T", f"cvt{TO_INTEGRAL}.T.T d,a"),
    ("f16,f32,f64", "T T", "cvt.sat.T.T d,a"),
    ("f32", "T T", "cvt<,.rpi>.ftz.T.T d,a"),
    ("f16,bf16,f32", "T f64", f"cvt{ROUND}.T.f64 d,a"),
    ("f16,bf16", "T f32", f"cvt{ROUND}.T.f32 d,a"),
    ("f16,bf16", "T f32", "cvt<.rn,.rz><.relu,.satfinite>.T.f32 d,a"),
    ("f16", "T f32", "cvt.rp<.ftz,.sat>.T.f32 d,a"),
    ("f32", "T f64", "cvt.rn<.ftz,.sat>.T.f64 d,a"),
    ("f32", "T f32 f32", "cvt.f64.T w,a; mul.f64 w,w,0d3FEFFFFFE0000000; cvt<.rn,.rp>.ftz.T.f64 d,w"),
    ("f16x2,bf16x2", "T f32 f32", "cvt<.rn,.rz><,.relu>.T.f32 d,a,b"),
    ("f32,f64", "T f16", "cvt.T.f16 d,a"),
    ("f32,f64", "T bf16", "cvt.T.bf16 d,a"),
    ("f64", "T f32", f"cvt{FTZ}.T.f32 d,a"),
    ("f16", "T bf16", "cvt.rn.T.bf16 d,a"),
    ("bf16", "T f16", "cvt.rn.T.f16 d,a"),
    (
        "f32",
        "T T",
        "cvt<.rna,.rn,.rz>.tf32.T t,a; and.b32 t,t,0xffffe000; testp.number.T p,a; selp.b32 d,t,0,p",
    ),
    ("e4m3x2,e5m2x2", "b16 f32 f32", "cvt.rn.satfinite<,.relu>.T.f32 d,a,b"),
    ("e4m3x2,e5m2x2", "b16 f16x2", "cvt.rn.satfinite.T.f16x2 d,a"),
    ("e4m3x2,e5m2x2", "f16x2 b16", "cvt.rn.f16x2.T d,a"),
    ("s8,u8,s16,u16,s32,u32", "b64 b64", "st.global.b64 [m],a; ld.global.T d,[m+4]"),
    ("b8,b16,b32", "b64 b64 b64", "st.shared.b64 [s],a; st.shared.T [s+4],b; ld.shared.b64 d,[s]"),
    ("b16", "b64 T T T T", "st.v4.T [m],{a,b,c,e}; ld.b64 d,[m]"),
    ("b8", "b32 b32", "st.b32 [m],a; ld.v4.s8 {t,u,d,_},[m]; xor.b32 d,d,u"),
    ("b32", "T T T T", "mov.T u,c; shfl.sync.<up,down,bfly,idx>.T d,a,b,u,-1"),
    ("b32", "pred T T T", "shfl.sync.<up,down,bfly,idx>.T t|d,a,b,c,-1"),
    ("b32", "T T n", "shfl.sync.<down,bfly,idx>.T d,a,b,<0x1f,0x101f,0x1c1f>,-1"),
    ("b32", "T T n", "shfl.sync.up.T d,a,b,<0,0x1000>,-1"),
    ("b32", "pred T T", "setp.lt.u32 p,a,b; vote.sync.<all,any,uni>.pred d,<p,!p>,-1"),
    ("b32", "T T T", "setp.lt.u32 p,a,b; vote.sync.ballot.T d,p,-1"),
    ("b32,b64", "b32 T T", "match.<any,all>.sync.T d,<a,b>,-1"),
    ("s32,u32", "T T", "redux.sync.<add,min,max>.T d,a,-1"),
    ("b32", "T T", "redux.sync.<and,or,xor>.T d,a,-1"),
    ("b32", "T T T", "setp.lt.u32 p,a,b; bar.red.popc.u32 d,0,p"),
    ("b32", "pred T T", "setp.lt.u32 p,a,b; bar.red<.and,.or>.pred d,0,p"),
]

for space, address in ((".global", "[m]"), (".shared", "[s]")):
    for types, operations in (
        ("b32,b64", "<and,or,xor,exch>"),
        (WORDS, "<min,max>"),
        ("u32,u64,f32,f64", "add"),
        ("u32", "<inc,dec>"),
        (f"{F16},{BF16}", "add.noftz"),
    ):
        update = f"atom{space}.{operations}.T d,{address},b"
        FORMS.append((types, "T T T", f"st{space}.B {address},a; {update}; ld{space}.B d,{address}"))
    update = f"atom{space}.cas.T c,{address},b,c"
    FORMS.append(
        (BITS, "T T T T", f"st{space}.B {address},a; {update}; ld{space}.B d,{address}; xor.T d,d,c")
    )


def choices(text: str) -> Iterator[str]:
    parts = re.split(r"<(.*?)>", text)
    options = [part.split(",") if index % 2 else [part] for index, part in enumerate(parts)]
    for chosen in itertools.product(*options):
        yield re.sub(r"\{(.)\|(.)\}", r"{\1,\2}", "".join(chosen))


def with_type(text: str, name: str) -> str:
    width = 32 if name.endswith("x2") else int(re.sub(r"\D", "", name) or 1)
    meanings = {"T": name, "W": f"{name[0]}{2 * width}", "B": f"b{width}"}
    return re.sub(r"\b[TWB]\b", lambda letter: meanings[letter.group()], text)


def main() -> None:
    for names, signature, template, *error in FORMS:
        for name in names.split(","):
            for ptx in choices(with_type(template, name)):
                print(with_type(signature, name), error[0] if error else EXACT, ptx, sep="\t")


if __name__ == "__main__":
    main()
