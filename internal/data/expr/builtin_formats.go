package expr

import (
	"github.com/dalang/dalang/internal/data/table"
)

func formatFunctions() []Function {
	return []Function{
		{
			Name: "to_date", Usage: "to_date(s, pattern)",
			Doc: "The date that a text spells by a pattern such as `DD.MM.YYYY`.",
			Signatures: []Signature{
				{Params: twoTexts, Result: templated(date), Kernel: parseTimes, CanFail: always, SQL: nowhere},
			},
		},
		{
			Name: "to_timestamp", Usage: "to_timestamp(s, pattern)",
			Doc: "The timestamptz that a text spells by a pattern. Given a number, that of so many seconds since 1970.",
			Signatures: []Signature{
				failing(kernelOnly(instant, unary(fromEpoch), table.Float)),
				{Params: twoTexts, Result: templated(instant), Kernel: parseTimes, CanFail: always, SQL: nowhere},
			},
		},
		{
			Name: "to_char", Usage: "to_char(t, pattern)",
			Doc: "A date or time as text, by a pattern such as `YYYY-MM-DD HH24:MI`.",
			Signatures: mapped(anyTime, func(kind table.Kind) Signature {
				params := kinds(kind, table.Text)
				return Signature{Params: params, Result: templated(text), Kernel: formatTimes, SQL: nowhere}
			}),
		},
	}
}
