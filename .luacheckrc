std = "lua54"
max_line_length = 120
exclude_files = { "build*" }
files["spec"] = { std = "+busted" }
-- Definitions for editors: functions without bodies.
files["lua/formula/native.lua"] = { unused_args = false }
files["lua/graph/recorder.lua"] = { unused_args = false }
files["lua/api"] = { unused_args = false, ignore = { "211", "241" } }
