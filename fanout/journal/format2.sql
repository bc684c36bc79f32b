-- Format 2. A released format is never edited: a change is a new script (see file.py).

ALTER TABLE tasks ADD COLUMN stage TEXT NOT NULL DEFAULT 'work';
ALTER TABLE tasks ADD COLUMN model TEXT;        -- that made its last attempt, if one was needed
ALTER TABLE tasks ADD COLUMN remarks TEXT;      -- its caveats, and what the checks took out
ALTER TABLE tasks ADD COLUMN ran_into TEXT;     -- the model's setting that excluded it, if one did
ALTER TABLE tasks ADD COLUMN escalated INTEGER NOT NULL DEFAULT 0;  -- to the stronger model

ALTER TABLE tasks ADD COLUMN row INTEGER;       -- the rank of its row, in a pipeline
ALTER TABLE tasks ADD COLUMN asks INTEGER;      -- equal for a pipeline's tasks that ask the same
ALTER TABLE tasks ADD COLUMN pack TEXT;         -- the name under which its calls were booked
ALTER TABLE tasks ADD COLUMN portion INTEGER NOT NULL DEFAULT 0;    -- of its packs' cost
CREATE INDEX tasks_by_row ON tasks (run, row) WHERE row IS NOT NULL;
CREATE INDEX tasks_by_key ON tasks (run, asks) WHERE asks IS NOT NULL;

-- A pipeline's rows. `rank` is the place in the seeded order, and `position` in the input.
CREATE TABLE rows (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    rank INTEGER NOT NULL,
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    file TEXT NOT NULL,
    line INTEGER,               -- of a record; a row without one is the document named `file`
    input TEXT NOT NULL,        -- a record's own columns
    state TEXT,                 -- how it ended, or NULL while it has stages to go through
    stage INTEGER NOT NULL DEFAULT 0,       -- how many of them it has passed
    reason TEXT,
    note TEXT,
    cost INTEGER NOT NULL DEFAULT 0,
    made TEXT,                  -- what the stages made of it: cells, items, findings
    UNIQUE (run, rank)
);

ALTER TABLE calls ADD COLUMN stage TEXT;
ALTER TABLE calls ADD COLUMN provider TEXT;
ALTER TABLE calls ADD COLUMN request_id TEXT;   -- the provider's
ALTER TABLE calls ADD COLUMN status INTEGER;    -- of HTTP, where the call failed
ALTER TABLE calls ADD COLUMN saved INTEGER NOT NULL DEFAULT 0;  -- by caching; a write is negative
ALTER TABLE calls ADD COLUMN batch INTEGER;     -- while it is open, the call stays 'sent'
ALTER TABLE calls ADD COLUMN cap INTEGER;       -- on the output of a call in a batch

-- Written with its calls, before it is created. batches.py has the states.
CREATE TABLE batches (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    wave INTEGER NOT NULL,
    model TEXT NOT NULL,
    submission TEXT NOT NULL,   -- by which it is found, if its id was never learned
    lines INTEGER NOT NULL,
    started REAL NOT NULL,
    state TEXT NOT NULL,
    id TEXT,                    -- the provider's
    said TEXT NOT NULL DEFAULT '',
    done INTEGER NOT NULL DEFAULT 0,
    unseen_since REAL,          -- when the try at creating it was known to be over
    UNIQUE (run, number)
);
ALTER TABLE calls ADD COLUMN day TEXT;          -- the UTC day of its hold, in a run on an account

-- Budgets in nano-dollars that many runs share; see accounts.py.
CREATE TABLE accounts (name TEXT PRIMARY KEY, budget INTEGER NOT NULL, per TEXT NOT NULL) WITHOUT ROWID;
-- These two outlive deleted runs.
CREATE TABLE account_runs (run INTEGER PRIMARY KEY, account TEXT NOT NULL);
CREATE TABLE account_days (
    account TEXT NOT NULL, day TEXT NOT NULL, spent INTEGER NOT NULL, PRIMARY KEY (account, day)
) WITHOUT ROWID;
-- One for each run on an account that is running, or has a batch out.
CREATE TABLE draws (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    ceiling INTEGER,            -- NULL while its batches are waited for
    renews TEXT,                -- the day on which it lapses
    waiting_since REAL,         -- while the run can do nothing for want of `short` more
    short INTEGER NOT NULL,
    reserve INTEGER NOT NULL,   -- what it keeps meanwhile, to merge their results
    parent INTEGER              -- the run on this account whose code started it
);

CREATE TRIGGER run_put_on_account AFTER INSERT ON notes WHEN new.kind = 'account' BEGIN
    INSERT INTO account_runs VALUES (new.run, new.key);
END;
CREATE TRIGGER account_charged AFTER UPDATE OF state ON calls
WHEN new.day IS NOT NULL AND old.state = 'sent' BEGIN
    INSERT INTO account_days SELECT account, new.day, new.cost FROM account_runs WHERE run = new.run
    ON CONFLICT DO UPDATE SET spent = spent + excluded.spent;
END;
CREATE TRIGGER draw_ended AFTER UPDATE OF status ON runs WHEN new.status != 'running' BEGIN
    DELETE FROM draws WHERE run = new.id AND NOT EXISTS (
        SELECT 1 FROM batches WHERE run = new.id AND state IN ('creating', 'out', 'in_doubt')
    );
    UPDATE draws SET (ceiling, waiting_since, short, parent) = (NULL, NULL, 0, NULL)
    WHERE run = new.id;
END;

-- The same in every copy of this journal, and in no other.
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity SELECT ifnull(min(started), hex(randomblob(8))) FROM spend;

-- How each pipeline's last finished run ended.
ALTER TABLE last_runs ADD COLUMN status TEXT;
ALTER TABLE last_runs ADD COLUMN ended REAL;
UPDATE last_runs SET (status, ended) = (
    SELECT status, max(ended) FROM runs
    WHERE pipeline = last_runs.pipeline AND status IN ('complete', 'partial', 'failed')
);
DROP TRIGGER run_moved;
CREATE TRIGGER run_moved AFTER UPDATE OF status ON runs WHEN new.status != old.status BEGIN
    UPDATE run_totals SET runs = runs - 1 WHERE pipeline = old.pipeline AND status = old.status;
    INSERT INTO run_totals VALUES (new.pipeline, new.status, 1)
    ON CONFLICT DO UPDATE SET runs = runs + 1;
    INSERT INTO last_runs
    SELECT new.pipeline, ifnull((SELECT coordination_share FROM bills WHERE run = new.id), 0),
        new.status, new.ended
    WHERE new.status IN ('complete', 'partial', 'failed')
    ON CONFLICT DO UPDATE SET coordination_share = excluded.coordination_share,
        status = excluded.status, ended = excluded.ended;
END;

UPDATE calls SET stage = CASE role WHEN 'check' THEN 'merge' ELSE role END;

-- Format 1 knew a provider only for the models that a run had last.
UPDATE calls SET provider = (
    SELECT max(json_extract(value, '$.provider')) FROM runs, json_each(settings)
    WHERE runs.id = run AND json_each.key IN ('model', 'coordinator_model')
        AND json_extract(value, '$.name') = calls.name
) WHERE kind = 'model';

-- Format 1 knew only a run's latest model, but each call names its own.
UPDATE tasks SET model = (
    SELECT name FROM calls
    WHERE run = tasks.run AND task = tasks.id AND attempt = tasks.attempt AND kind = 'model'
    ORDER BY number DESC LIMIT 1
) WHERE started IS NOT NULL;
UPDATE tasks SET model = (SELECT json_extract(settings, '$.model.name') FROM runs WHERE id = run)
WHERE model IS NULL AND (started IS NOT NULL OR reused_from IS NOT NULL);

-- Format 1 said only in words which setting was run into.
UPDATE tasks SET ran_into = iif(note LIKE '%--context-window', 'context_window', 'max_output_tokens')
WHERE same_as IS NULL AND (verdict = 'truncated' OR note LIKE '%--context-window');
UPDATE notes SET value = json_set(value, '$.ran_into',
    iif(error LIKE '%--context-window', 'context_window', 'max_output_tokens'))
FROM runs WHERE runs.id = run AND kind = 'finish' AND value != 'null'
    AND (error LIKE '%--context-window' OR error LIKE '%--max-output-tokens%');

-- Format 1 never narrowed a merge, so one that was under way must go on at its full width.
INSERT INTO notes SELECT id, 'layout', '', 'null' FROM runs
WHERE status IN ('running', 'interrupted')
    AND EXISTS (SELECT 1 FROM calls WHERE run = id AND role = 'merge');
