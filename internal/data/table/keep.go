package table

// These narrow a list of rows. Whether a row stays is hard to predict, so they do not branch on it: each row is
// written to the end of the result, which then grows by one or by nothing.

// Keep returns the rows whose flag is as wanted. There is a flag for each of them.
func Keep(a *Arena, rows []int32, flags []bool, wanted bool) []int32 {
	kept, n := a.Make[int32](len(rows)), 0
	flip := byte(IntOf(!wanted))
	for i, flag := range View[byte](flags[:len(rows)]) {
		kept[n] = rows[i]
		n += int(flag ^ flip)
	}
	return kept[:n]
}

// KeepCoded returns the rows whose code has a true flag. There is a code for each of them.
func KeepCoded(a *Arena, rows, codes []int32, flags []bool) []int32 {
	kept, n := a.Make[int32](len(rows)), 0
	ones := View[byte](flags)
	for i, code := range codes[:len(rows)] {
		kept[n] = rows[i]
		n += int(ones[code])
	}
	return kept[:n]
}

// KeepBetween returns the rows whose value is from least to most. There is a value for each of them.
func KeepBetween(a *Arena, rows []int32, values []int64, least, most int64) []int32 {
	if least > most {
		return nil
	}
	kept, n := a.Make[int32](len(rows)), 0
	// Without a sign, a value below the least is far above it, so one comparison tests both ends.
	span := uint64(most - least)
	for i, value := range values[:len(rows)] {
		kept[n] = rows[i]
		n += int(IntOf(uint64(value-least) <= span))
	}
	return kept[:n]
}
