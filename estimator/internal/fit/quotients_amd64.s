#include "textflag.h"

// AVX2 cannot convert between 64-bit integers and floats. But the bits of the float 2^52 + n are
// those of 2^52 with n in the low end, and no node has as much as 2^52 of anything.
DATA two52<>(SB)/8, $0x4330000000000000
GLOBL two52<>(SB), RODATA, $8
DATA two52LessHalf<>(SB)/8, $0x432fffffffffffff
GLOBL two52LessHalf<>(SB), RODATA, $8

#define ZERO      Y15
#define TWO52     Y14
#define LESS_HALF Y13
#define LIMIT     Y12
#define NEED_A    Y11
#define NEED_B    Y10

// LOAD sets y to max(0, n) + 0.5 for the next four numbers of a column.
#define LOAD(column, y) \
	VMOVDQU  (column)(AX*8), y \
	VPCMPGTQ ZERO, y, Y3       \
	VPAND    Y3, y, y          \
	VPOR     TWO52, y, y       \
	VSUBPD   LESS_HALF, y, y

// COUNT rounds y down to a whole number within the limit, and adds it to a sum.
#define COUNT(y, sum) \
	VMINPD   LIMIT, y, y \
	VROUNDPD $3, y, y    \
	VADDPD   y, sum, sum

// func divideAVX2(fit, most, a, b *int64, n int, needA, needB divisor, limit float64, lanes *[4][4]float64)
TEXT ·divideAVX2(SB), NOSPLIT, $0-72
	MOVQ         fit+0(FP), DI
	MOVQ         most+8(FP), SI
	MOVQ         a+16(FP), R8
	MOVQ         b+24(FP), R9
	MOVQ         n+32(FP), CX
	VBROADCASTSD needA+40(FP), NEED_A
	VBROADCASTSD needB+48(FP), NEED_B
	VBROADCASTSD limit+56(FP), LIMIT
	VBROADCASTSD two52<>(SB), TWO52
	VBROADCASTSD two52LessHalf<>(SB), LESS_HALF
	VPXOR        ZERO, ZERO, ZERO
	VMOVDQA      ZERO, Y4
	VMOVDQA      ZERO, Y5
	VMOVDQA      ZERO, Y6
	VMOVDQA      ZERO, Y7
	XORQ         AX, AX

next:
	LOAD(SI, Y0)
	COUNT(Y0, Y4)
	LOAD(R8, Y1)
	VMULPD NEED_A, Y1, Y1
	COUNT(Y1, Y5)
	LOAD(R9, Y2)
	VMULPD NEED_B, Y2, Y2
	COUNT(Y2, Y6)

	// The least of the three is summed, and stored as an integer.
	VMINPD  Y1, Y0, Y0
	VMINPD  Y2, Y0, Y0
	VADDPD  Y0, Y7, Y7
	VADDPD  TWO52, Y0, Y0
	VPXOR   TWO52, Y0, Y0
	VMOVDQU Y0, (DI)(AX*8)

	ADDQ $4, AX
	CMPQ AX, CX
	JLT  next

	MOVQ    lanes+64(FP), DI
	VMOVUPD Y4, 0(DI)
	VMOVUPD Y5, 32(DI)
	VMOVUPD Y6, 64(DI)
	VMOVUPD Y7, 96(DI)
	VZEROUPPER
	RET
