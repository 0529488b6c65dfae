package store

import (
	"context"
	"fmt"
)

// migrations[i] takes the schema from version i to the next. One that has been released is never edited.
// Times are nanoseconds since the Unix epoch.
var migrations = []string{`
CREATE TABLE berth_records (
	n {serial}, id TEXT NOT NULL UNIQUE,
	namespace TEXT NOT NULL, set_name TEXT NOT NULL, revision TEXT NOT NULL, node TEXT NOT NULL, pod TEXT NOT NULL,
	is_match INTEGER NOT NULL, started BIGINT NOT NULL, ended BIGINT NOT NULL, lasted BIGINT NOT NULL, reason TEXT NOT NULL, lost INTEGER NOT NULL,
	size BIGINT NOT NULL,
	body {bytes} NOT NULL -- the record as JSON, without its steps and log
);
CREATE INDEX berth_records_ended ON berth_records (ended, node);
CREATE INDEX berth_records_lasted ON berth_records (lasted);
CREATE INDEX berth_records_lost ON berth_records (ended) WHERE lost = 1;
CREATE INDEX berth_records_set ON berth_records (namespace, set_name, started);
CREATE TABLE berth_details (n BIGINT PRIMARY KEY, packed {bytes} NOT NULL); -- the steps and log, as JSON in gzip
CREATE TABLE berth_terms (term BIGINT, started BIGINT, n BIGINT, PRIMARY KEY (term, started, n)) {clustered};
CREATE TABLE berth_cursors (node TEXT PRIMARY KEY, position TEXT NOT NULL, written BIGINT NOT NULL);
CREATE TABLE berth_events (n {serial}, id TEXT NOT NULL, queued BIGINT NOT NULL, due BIGINT NOT NULL, tries INTEGER NOT NULL, body {bytes} NOT NULL);
CREATE INDEX berth_events_due ON berth_events (due);
CREATE TABLE berth_exits (pod TEXT PRIMARY KEY, at BIGINT NOT NULL, code INTEGER NOT NULL);
CREATE TABLE berth_totals (name TEXT PRIMARY KEY, n BIGINT NOT NULL);
CREATE TABLE berth_drops (hour BIGINT, kind TEXT, n BIGINT NOT NULL, PRIMARY KEY (hour, kind));
`, `
CREATE TABLE berth_exits_next (pod TEXT, at BIGINT, started BIGINT NOT NULL, code INTEGER NOT NULL, PRIMARY KEY (pod, at)); -- started is 0 if unknown
INSERT INTO berth_exits_next SELECT pod, at, 0, code FROM berth_exits;
DROP TABLE berth_exits;
ALTER TABLE berth_exits_next RENAME TO berth_exits;
`, `
CREATE INDEX berth_exits_at ON berth_exits (at);
INSERT INTO berth_totals SELECT 'exits', COUNT(*) FROM berth_exits;
`, `
CREATE INDEX berth_records_pod ON berth_records (pod, started);
`}

// migrate applies all the steps that are missing, or none.
func (s *Store) migrate(ctx context.Context, steps []string) error {
	return s.write(ctx, func(t *tx) {
		t.exec(`CREATE TABLE IF NOT EXISTS berth_schema (version INTEGER PRIMARY KEY)`)
		var version int
		if t.row(`SELECT COALESCE(MAX(version), 0) FROM berth_schema`, nil, &version); version > len(steps) {
			t.err = fmt.Errorf("the records have schema %d, and this release knows only %d: upgrade Berth again, or give it another database", version, len(steps))
		}
		for ; version < len(steps) && t.err == nil; version++ {
			if _, err := t.ExecContext(ctx, s.dialect.Replace(steps[version])); err != nil {
				t.err = fmt.Errorf("migrating the records to schema %d: %w", version+1, err)
			}
			t.exec(`INSERT INTO berth_schema VALUES ($1)`, version+1)
		}
	})
}
