package calibrate

import (
	"slices"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/engine/platform"
)

// An unknown is some figures that rise and fall together, with the probes whose time they most decide.
type unknown struct {
	units  Figures
	probes []probe
}

func by(figure string, probes ...probe) unknown { return unknown{Figures{figure: 1}, probes} }

func isDatabase(p dalang.Platform) bool {
	_, is := p.(dalang.Database)
	return is
}

func runsGo(p dalang.Platform) bool {
	_, onlySQL := p.(platform.OnlySQL)
	return !onlySQL
}

func (c *Calibrator) ofLocal(names ...string) Figures {
	some := Figures{}
	for _, name := range names {
		some[name] = c.local[name]
	}
	return some
}

// method says what is measured of a platform, the smallest probe first, and which figures are taken as given.
func (c *Calibrator) method(p dalang.Platform) (_ []unknown, given Figures) {
	switch name := p.Name(); {
	case name == "local":
		return []unknown{
			by(platform.StorageMSPerMB, c.files.readText), by(platform.ExchangeMSPerMB, exchange),
			by(platform.RowFactor, fold, sort),
		}, Figures{}
	case isDatabase(p):
		// The rows come of a small table's cross product, so no table of the user's is needed. Each job connects anew.
		const pairs = " FROM t a CROSS JOIN t b"
		one, few := tinyQuery(name), listed(600)
		return []unknown{
			by(platform.StartMS, one),
			by(platform.HandOverMS, func(s *dalang.Session) []dalang.Output {
				return slices.Concat(one(s), one(s), one(s), one(s))
			}),
			by(platform.TransferNSPerRow, query[key](name, "SELECT a.id + b.id AS id"+pairs, few)),
			by(platform.TransferMSPerMB, query[row](name, "SELECT a.id, b.class, a.label"+pairs, few)),
			by(platform.RowFactor,
				query[key](name, "SELECT sum(a.id * b.id) AS id"+pairs, few),
				query[key](name, "SELECT sum(a.id) AS id"+pairs+" GROUP BY b.class", few)),
		}, Figures{platform.Speed: 1}
	case !runsGo(p):
		many := listed(500_000)
		return []unknown{
			by(platform.HandOverMS, tinyQuery(name)),
			by(platform.TransferNSPerRow, query[key](name, "SELECT id + 1 AS id FROM t", many)),
			by(platform.TransferMSPerMB, query[row](name, "SELECT id + 1 AS id, class, label FROM t", many)),
			// No query tells reading, hashing and computing apart. What counts is how they compare with the local engine's.
			{c.ofLocal(platform.RowFactor, platform.StorageMSPerMB, platform.ExchangeMSPerMB), c.files.queries(name)},
		}, c.ofLocal(platform.Speed)
	default:
		// Its workers run the local engine's kernels.
		return []unknown{
			by(platform.HandOverMS, transfer(1, 1)), by(platform.StageMS, stages),
			by(platform.TransferNSPerRow, transfer(500_000, 1)), by(platform.TransferMSPerMB, transfer(20_000, 2000)),
			by(platform.StorageMSPerMB, c.files.readText), by(platform.ExchangeMSPerMB, exchange),
		}, c.ofLocal(platform.RowFactor, platform.ColumnFactor)
	}
}
