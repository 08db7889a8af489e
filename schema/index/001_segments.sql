-- See shared/index/database.h.

-- An id is never used twice. FILES and BYTES count the rows of `files` that still point here.
CREATE TABLE segments (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  files INTEGER NOT NULL,
  bytes INTEGER NOT NULL
);

-- ID is the segment's, times 65536, plus the chunk's last key.
CREATE TABLE chunks (
  id INTEGER PRIMARY KEY,
  bytes BLOB NOT NULL
);

-- PLACE is the segment's id, times 1024, plus the slot. SEAL is a checksum of the path, the place,
-- and the inode, size and times that the file had.
CREATE TABLE files (
  path BLOB PRIMARY KEY,
  place INTEGER NOT NULL,
  seal INTEGER NOT NULL,
  size INTEGER NOT NULL
) WITHOUT ROWID;

-- How many files have been added since those that no longer exist were last removed.
CREATE TABLE upkeep (added INTEGER NOT NULL);
INSERT INTO upkeep VALUES (0);

CREATE TRIGGER file_replaced AFTER UPDATE ON files BEGIN
  UPDATE segments SET files = files - 1, bytes = bytes - old.size WHERE id = old.place / 1024;
END;

CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
  UPDATE segments SET files = files - 1, bytes = bytes - old.size WHERE id = old.place / 1024;
END;

CREATE TRIGGER segment_removed AFTER DELETE ON segments BEGIN
  DELETE FROM chunks WHERE id BETWEEN old.id * 65536 AND old.id * 65536 + 65535;
END;
