#include "go_asm.h"
#include "textflag.h"

// func unpackAVX2(to *uint32, packed *byte, groups, width int, l *layout) (most uint32)
TEXT ·unpackAVX2(SB), NOSPLIT, $0-44
	MOVQ to+0(FP), DI
	MOVQ packed+8(FP), SI
	MOVQ groups+16(FP), CX
	MOVQ width+24(FP), DX
	MOVQ l+32(FP), AX
	MOVQ DX, BX
	SHRQ $1, BX // where the second half starts

	VMOVDQU      layout_shuffle(AX), Y1
	VMOVDQU      layout_shifts(AX), Y2
	VPBROADCASTD layout_mask(AX), Y3
	VPXOR        Y4, Y4, Y4 // the largest of each lane

group:
	VMOVDQU     (SI), X0
	VINSERTI128 $1, (SI)(BX*1), Y0, Y0
	VPSHUFB     Y1, Y0, Y0
	VPSRLVD     Y2, Y0, Y0
	VPAND       Y3, Y0, Y0
	VMOVDQU     Y0, (DI)
	VPMAXUD     Y0, Y4, Y4
	ADDQ        DX, SI
	ADDQ        $32, DI
	DECQ        CX
	JNZ         group

	// Fold the eight lanes into four, two and one.
	VEXTRACTI128 $1, Y4, X0
	VPMAXUD      X0, X4, X4
	VPSHUFD      $0x4e, X4, X0
	VPMAXUD      X0, X4, X4
	VPSHUFD      $0xb1, X4, X0
	VPMAXUD      X0, X4, X4
	VMOVD        X4, AX
	VZEROUPPER
	MOVL         AX, most+40(FP)
	RET
