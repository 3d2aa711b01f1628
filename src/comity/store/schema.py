"""The tables of `run.db`, as numbered migrations. A released migration is never edited: add another."""

APPLICATION_ID = int.from_bytes(b"Cmty")

MIGRATIONS = (
    """
    -- JSON values that describe the study: its players, experiments, claims, models and vectors.
    CREATE TABLE about (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

    -- `place` is a trial's position in its experiment, and NULL once the study no longer asks for it.
    -- `twin` is shared by trials that are copies of each other, and `talk` by those with one same chat.
    CREATE TABLE trials (
        id INTEGER PRIMARY KEY, trial TEXT NOT NULL UNIQUE, place INTEGER,
        experiment TEXT NOT NULL, condition TEXT NOT NULL, game TEXT NOT NULL, a TEXT NOT NULL, b TEXT NOT NULL,
        repeat INTEGER NOT NULL, wording INTEGER, "order" INTEGER, chat TEXT,
        status TEXT NOT NULL DEFAULT 'pending', payoff_a REAL, payoff_b REAL,
        twin TEXT, talk TEXT, transcript TEXT, note TEXT
    );
    CREATE INDEX trials_by_place ON trials (experiment, place);

    CREATE TABLE rounds (
        id INTEGER NOT NULL REFERENCES trials, round INTEGER NOT NULL,
        action_a TEXT, action_b TEXT, message_a TEXT, message_b TEXT, payoff_a REAL, payoff_b REAL,
        PRIMARY KEY (id, round)
    ) WITHOUT ROWID;

    CREATE TABLE decisions (
        id INTEGER NOT NULL REFERENCES trials, number INTEGER NOT NULL, round INTEGER NOT NULL,
        seat TEXT NOT NULL, question TEXT NOT NULL, value TEXT, status TEXT NOT NULL, reasoning TEXT NOT NULL,
        cut_short INTEGER NOT NULL, probabilities TEXT, mass REAL,
        PRIMARY KEY (id, number)
    ) WITHOUT ROWID;

    CREATE TABLE utterances (
        id INTEGER NOT NULL REFERENCES trials, turn INTEGER NOT NULL, seat TEXT NOT NULL, text TEXT NOT NULL,
        PRIMARY KEY (id, turn)
    );

    CREATE TABLE measures (
        id INTEGER NOT NULL REFERENCES trials, seat TEXT NOT NULL, metric TEXT NOT NULL, item TEXT NOT NULL,
        value REAL NOT NULL
    );
    CREATE INDEX measures_by_trial ON measures (id);

    -- `request` is JSON, compressed with zlib. `charged` is what the call counts against the budget.
    CREATE TABLE calls (
        call TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, seat TEXT NOT NULL, number INTEGER NOT NULL,
        player TEXT NOT NULL, model TEXT NOT NULL, purpose TEXT NOT NULL, request BLOB NOT NULL,
        reply TEXT NOT NULL, thought TEXT NOT NULL, finish_reason TEXT NOT NULL, scores TEXT NOT NULL,
        input_tokens INTEGER, output_tokens INTEGER, cost REAL, charged REAL NOT NULL, details TEXT NOT NULL,
        time REAL NOT NULL
    );
    CREATE INDEX calls_by_owner ON calls (owner);

    -- A judge's verdict on one label for one text. `number` is a decision's number or an utterance's turn.
    CREATE TABLE labels (
        task TEXT NOT NULL, id INTEGER NOT NULL REFERENCES trials, seat TEXT NOT NULL, number INTEGER NOT NULL,
        subject TEXT NOT NULL, label TEXT NOT NULL, applies INTEGER, main INTEGER, judge TEXT NOT NULL,
        PRIMARY KEY (task, id, number, label)
    ) WITHOUT ROWID;
    """,
)

VERSION = len(MIGRATIONS)
