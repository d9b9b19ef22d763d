#include "go_asm.h"
#include "textflag.h"

#define TAG AX
#define LENGTH BX
#define DISTANCE R12
#define SOURCE R13
#define IN SI
#define OUT DI
#define START R8
#define IN_LIMIT R9
#define OUT_LIMIT R10
#define TABLE R11

// func decodeUsual(to, block *byte, written, read, writeLimit, readLimit int, table *[256]meaning) (wrote, next int)
TEXT ·decodeUsual(SB), NOSPLIT, $0-72
	MOVQ to+0(FP), START
	MOVQ block+8(FP), DX
	MOVQ written+16(FP), OUT
	MOVQ read+24(FP), IN
	MOVQ writeLimit+32(FP), OUT_LIMIT
	MOVQ readLimit+40(FP), IN_LIMIT
	MOVQ table+48(FP), TABLE
	ADDQ START, OUT
	ADDQ START, OUT_LIMIT
	ADDQ DX, IN
	ADDQ DX, IN_LIMIT

load:
	MOVBLZX (IN), TAG
	PCALIGN $32

element:
	CMPQ IN, IN_LIMIT
	JAE  done
	CMPQ OUT, OUT_LIMIT
	JAE  done

	LEAL (TAG)(TAG*1), CX
	MOVL meaning_length(TABLE)(CX*8), LENGTH
	MOVL 1(IN), DISTANCE
	ANDL meaning_mask(TABLE)(CX*8), DISTANCE
	ORL  meaning_high(TABLE)(CX*8), DISTANCE
	MOVQ OUT, SOURCE
	SUBQ DISTANCE, SOURCE
	CMPQ SOURCE, START
	JLT  done
	CMPL DISTANCE, meaning_nearest(TABLE)(CX*8)
	JB   long

	// Each tag depends on the one before, so the next is loaded for both kinds before the kind is known.
	INCQ    IN
	MOVL    TAG, CX
	SHRL    $2, CX
	ANDL    $3, TAG
	MOVBLZX 1(IN)(CX*1), DX
	LEAQ    1(IN)(CX*1), CX
	CMOVQEQ IN, SOURCE
	LEAQ    (IN)(TAG*1), R15
	MOVBLZX (IN)(TAG*1), TAG
	CMOVLEQ DX, TAG
	CMOVQEQ CX, R15
	MOVQ    R15, IN

	MOVOU (SOURCE), X0
	MOVOU X0, (OUT)
	ADDQ  LENGTH, OUT
	JMP   element

	// The element is longer than 16 bytes, or a copy that overlaps its source.
long:
	ANDL  $3, TAG
	JZ    longLiteral
	TESTL DISTANCE, DISTANCE // which is also 0 where it has 4 bytes
	JZ    done
	LEAQ  1(IN)(TAG*1), IN
	LEAQ  (OUT)(LENGTH*1), DX
	CMPL  DISTANCE, $16
	JAE   moveFar

	// A short pattern is doubled until it fills a word.
double:
	CMPL DISTANCE, $8
	JA   moveWords
	JEQ  repeatWord
	MOVQ (SOURCE), CX
	MOVQ CX, (OUT)
	ADDQ DISTANCE, OUT
	ADDL DISTANCE, DISTANCE
	JMP  double

moveWords:
	MOVQ (SOURCE), CX
	MOVQ CX, (OUT)
	ADDQ $8, SOURCE
	ADDQ $8, OUT
	CMPQ OUT, DX
	JB   moveWords
	MOVQ DX, OUT
	JMP  load

repeatWord:
	MOVQ       (SOURCE), X0
	PUNPCKLQDQ X0, X0
	MOVOU      X0, (OUT)
	MOVOU      X0, 16(OUT)
	MOVOU      X0, 32(OUT)
	MOVOU      X0, 48(OUT)
	MOVQ       DX, OUT
	JMP        load

longLiteral:
	CMPL LENGTH, $const_longestInTag
	JA   done
	LEAQ 1(IN), SOURCE
	LEAQ 1(IN)(LENGTH*1), IN

moveFar:
	MOVOU (SOURCE), X0
	MOVOU X0, (OUT)
	MOVOU 16(SOURCE), X0
	MOVOU X0, 16(OUT)
	MOVOU 32(SOURCE), X0
	MOVOU X0, 32(OUT)
	MOVOU 48(SOURCE), X0
	MOVOU X0, 48(OUT)
	ADDQ  LENGTH, OUT
	JMP   load

done:
	SUBQ START, OUT
	SUBQ block+8(FP), IN
	MOVQ OUT, wrote+56(FP)
	MOVQ IN, next+64(FP)
	RET
