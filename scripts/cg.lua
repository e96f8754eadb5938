-- Conjugate gradients as the textbook has them, in a graph. The sparse product is a team, thread and vector nest.
local kp = require "kpar"

-- Launchers of MPI jobs set one of these. Without one, the script needs no MPI.
local launched = os.getenv "OMPI_COMM_WORLD_SIZE" or os.getenv "PMIX_RANK" or os.getenv "PMI_RANK"
local mpi = launched and require "kpar.mpi" or { rank = 0, size = 1, allreduce = function(value) return value end }

local HELP = [[
usage: kparlua cg.lua [matrix.mtx] [options]
Solves A x = A·1 by conjugate gradients with Jacobi's preconditioner, to a relative residual of 1e-8. A is a symmetric
positive definite matrix in a Matrix Market file, or else Poisson's equation on a cube. Under mpirun or srun, the ranks
share the rows.
  --out FILE      saves x as a .npy array
  --size N        points along a side of the cube (64)
  --iterations N  gives up after so many (10 for each row, and at least 1000)]]

-- ROWS is a team's share of the matrix, and the progress line is updated after every BATCH entries.
local TOLERANCE, ROWS, BATCH = 1e-8, 64, 1 << 27

---@param format string
---@param ... any
local function print_line(format, ...)
  if mpi.rank == 0 then print(format:format(...)) end
end

-- All ranks fail together, so one says why.
---@param format string
---@param ... any
local function fail(format, ...)
  io.stdout:flush()
  if mpi.rank == 0 then io.stderr:write("cg.lua: ", format:format(...), "\n") end
  os.exit(1, true)
end

---@param words string[]
---@return {file:string?, out:string?, size:integer, iterations:integer?}
local function read_options(words)
  local options = { size = 64 }
  while #words > 0 do
    local word = table.remove(words, 1)
    local name, value = word:match "^%-%-(%l+)=?(.*)"
    if name == "help" or word == "-h" then
      print_line("%s", HELP)
      os.exit(0, true)
    elseif name == "out" or name == "size" or name == "iterations" then
      value = value ~= "" and value or table.remove(words, 1) or fail("%s needs a value", word)
      options[name] = name == "out" and value or math.tointeger(tonumber(value) or 0) or 0
      if name ~= "out" and options[name] < 1 then fail("--%s takes a whole number from 1, not %s", name, value) end
      if name == "out" and not value:lower():find "%.npy$" then fail("--out takes a .npy file, not %s", value) end
    elseif options.file or word:find "^%-" then
      fail("unexpected %s (see --help)", word)
    else
      options.file = word
    end
  end
  return options
end

-- A rank's share of n rows: the first, and the end.
---@param n integer
---@param rank integer
---@return integer
---@return integer
local function share(n, rank) return n * rank // mpi.size, n * (rank + 1) // mpi.size end

-- This rank's rows of a file's matrix.
---@param path string
---@return table
local function read_matrix(path)
  local A = kp.load_mtx(path)
  if A.rows ~= A.cols then fail("the matrix is not square: it has %d rows and %d columns", A.rows, A.cols) end
  if A.rows == 0 then fail "the matrix is empty" end
  local lo, hi = share(A.rows, mpi.rank)
  return { rows = A.rows, ptr = A.ptr:sub { lo, hi + 1 }, col = A.col, val = A.val, entries = #A.val }
end

-- This rank's rows of the seven-point Laplacian on a cube of m points a side.
---@param m integer
---@return table
local function poisson(m)
  if m > 1290 then fail "--size is at most 1290, since columns are 32-bit numbers" end
  local lo, hi = share(m * m * m, mpi.rank)
  local A = { rows = m * m * m, entries = 7 * m * m * m - 6 * m * m, m = m, lo = lo, ptr = kp.view("i64", hi - lo + 1),
    col = kp.view("i32", 7 * (hi - lo)), val = kp.view("f64", 7 * (hi - lo)) }
  kp.parallel_scan(kp.range { lo, hi }, A, { scan = kp.sum("k", "i64"), [[
    const i64 x = i % m, y = i / m % m, z = i / m / m, step[7] = {-m * m, -m, -1, 0, 1, m, m * m};
    const bool inside[7] = {z > 0, y > 0, x > 0, true, x < m - 1, y < m - 1, z < m - 1};
    for (int s = 0; s < 7; s++) {
      if (final && inside[s]) { col(k) = i + step[s]; val(k) = s == 3 ? 6 : -1; }
      k += inside[s];
    }
    if (final) ptr(i - lo + 1) = k;
  ]], name = "poisson" })
  return A
end

-- A rank keeps a window of p: its own rows, widened to the columns that they touch. Returns the window's bounds,
-- and a function that fetches its other rows from their owners.
---@param A table
---@return integer
---@return integer
---@return fun(window: kpar.View)
local function plan_window(A)
  local lo, hi = share(A.rows, mpi.rank)
  if mpi.size == 1 then return lo, hi, function() end end
  local first, last = kp.parallel_reduce(kp.range { A.ptr[0], A.ptr[hi - lo] }, { col = A.col },
    { reduce = { kp.min("a", "i64"), kp.max("b", "i64") }, "a = min(a, col(i)); b = max(b, col(i) + 1);" })
  first, last = math.min(first, lo), math.max(last, hi)
  local firsts, lasts, messages = mpi.allgather(first), mpi.allgather(last), {}
  local function add(begin, rank, from, to)
    if from < to then messages[#messages + 1] = { begin = begin, rank = rank, rows = { from - first, to - first } } end
  end
  for step = 1, mpi.size - 1 do
    local rank = (mpi.rank + step) % mpi.size
    local their_lo, their_hi = share(A.rows, rank)
    add(mpi.irecv, rank, math.max(their_lo, first), math.min(their_hi, last))
    add(mpi.isend, rank, math.max(lo, firsts[rank + 1]), math.min(hi, lasts[rank + 1]))
  end
  return first, last, function(window)
    local requests = {}
    for m, message in ipairs(messages) do requests[m] = message.begin(window:sub(message.rows), message.rank) end
    for _, request in ipairs(requests) do request:wait() end
  end
end

-- A kernel that sets y(row) to the sum of `term` over the row's entries k. It gives p·y too, since a graph cannot fuse
-- a dot product with teams.
---@param name string
---@param term string
---@return kpar.Kernel
local function sum_rows(name, term)
  return kp.kernel { name = name, kp.team_thread_range("t", "min(ROWS, extent(y, 0) - league_rank * ROWS)") {
    kp.let("row", "league_rank * ROWS + t"),
    kp.thread_vector_range("k", "A.ptr(row)", "A.ptr(row + 1)") { reduce = kp.sum "s", "s += " .. term .. ";" },
    "y(row) = s; acc += p(row) * s;",
  } }
end
local diagonal = sum_rows("diagonal", "A.col(k) == lo + row ? A.val(k) : 0")
local product = sum_rows("spmv", "A.val(k) * window(A.col(k) - first)")

---@param A table
---@param most integer iterations
---@return kpar.View x this rank's rows
local function solve(A, most)
  local lo, hi = share(A.rows, mpi.rank)
  local first, last, fetch = plan_window(A)
  local window, teams, total = kp.view("f64", last - first), kp.team { (hi - lo + ROWS - 1) // ROWS }, mpi.allreduce
  local function vector() return kp.view("f64", hi - lo) end
  local p, x, b, d, q, r = window:sub { lo - first, hi - first }, vector(), vector(), vector(), vector(), vector()
  local function apply(kernel, y) -- to p
    fetch(window)
    local args = { A = A, y = y, p = p, window = window, lo = lo, first = first, ROWS = kp.const(ROWS) }
    return kp.parallel_reduce(teams, args, kernel)
  end

  apply(diagonal, d)
  local zero = total(hi > lo and kp.where(d:eq(0), kp.arange(lo, hi), A.rows):min() or A.rows, "min")
  if zero < A.rows then fail("the diagonal is zero in row %d, so Jacobi's preconditioner does not exist", zero + 1) end
  d:assign(1 / d)
  p:fill(1)
  apply(product, b)
  local bb = total((b * b):sum())
  if bb == 0 then fail "every row sums to zero, so the matrix is singular" end
  if bb ~= bb or bb == math.huge then fail "the matrix has entries that are not finite, or too large to square" end

  local z, alpha, rr, rz = (d * r):live(), kp.cell(1), kp.cell(0), kp.cell(0) -- z is cheaper to form than to store
  local function start()
    p:assign(x)
    apply(product, q)
    r:assign(b - q)
    p:assign(z)
    rr:set(total((r * r):sum()))
    rz:set(total((r * z):sum()))
  end
  local iteration = kp.graph(function()
    local pq = total(apply(product, q))
    alpha:set(rz / pq)
    r:assign(r - alpha * q)
    local my_rr, my_rz = (r * r):sum(), (r * z):sum()
    local new_rr, new_rz = total(my_rr), total(my_rz)
    x:assign(x + alpha * p)
    p:assign(z + new_rz / rz * p)
    rr:set(new_rr)
    rz:set(new_rz)
  end)

  start()
  local goal, done, began, progress = TOLERANCE ^ 2 * bb, 0, kp.time(), kp.progress "iteration"
  local is_sound = (alpha:gt(0) & alpha:lt(math.huge)):live()
  while rr:get() > goal and done < most do
    done = done + iteration:repeat_while(rr:gt(goal) & is_sound, math.min(most - done, 1 + BATCH // A.entries))
    if not is_sound:get() then
      progress:close()
      fail("broke down in iteration %d: the matrix is not symmetric positive definite", done)
    end
    if mpi.rank == 0 then progress:update(done, "residual %.1e", math.sqrt(rr:get() / bb)) end
    -- Rounding lets r drift from b - A x. So stop on the true residual, and start again from that if it is too large.
    if rr:get() <= goal or done == most then start() end
  end
  local seconds, residual = kp.time() - began, math.sqrt(rr:get() / bb)
  progress:close()

  local bytes = 12 * A.entries + 8 * A.rows * (3 + 4 + 6) -- the entries, and the vectors that three passes move
  print_line("%d iterations, true residual %.2e, %.3g s, %.3g GB/s", done, residual, seconds,
    done * bytes / seconds / 1e9)
  if rr:get() > goal or residual ~= residual then fail("did not converge in %d iterations", done) end
  return x
end

local options = read_options(table.move(arg, 1, #arg, 1, {}))
local A = options.file and read_matrix(options.file) or poisson(options.size)
print_line("%s: %d rows, %d entries, on %s%s", options.file or "Poisson", A.rows, A.entries, kp.space(),
  mpi.size > 1 and (", %d ranks"):format(mpi.size) or "")
local x = solve(A, options.iterations or math.max(1000, 10 * A.rows))
if options.out and mpi.size > 1 then x = mpi.gather(x) end
if options.out and x then x:save(options.out) end
