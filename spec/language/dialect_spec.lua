-- C11 means the same on every space, though a GPU compiles it as C++.
local kp = require "kpar"
local gpu = require "spec.support.gpu"
local support = require "spec.support"

local same = assert.are.same

-- What cudasim runs must pass NVRTC too.
local function compiles_for_cuda(count, args, body)
  if kp.space() == "cudasim" then gpu.ptx(kp.source(kp.range { count, space = "cuda" }, args, body), "sm_75") end
end

-- The string puts its results with OUT(value). `one` is 1, which no compiler knows.
local function gives(want, header, text, is_opaque)
  local args = { out = kp.view("f64", #want + 1), one = 1 }
  local body = { "int n_ = 0;\n" .. text, header = "#define OUT(...) (out(n_++) = (__VA_ARGS__))\n" .. header }
  same(is_opaque or false, kp.source(1, args, body):find "is opaque" ~= nil)
  compiles_for_cuda(1, args, body)
  kp.parallel_for(1, args, body)
  want[#want + 1] = 0
  same(want, args.out:totable())
end

describe("one dialect", function()
  it("lets an enumerator have the name of a keyword of C++", function()
    gives({ 2, 3, 8 }, "enum access { public = 7, private };",
      "enum { class = 2, new }; OUT(class); OUT(new); OUT(private);")
  end)

  it("has gcc's choice without a middle, which evaluates each side at most once", function()
    gives({ 7, 1, 2.5, 1, 2, 2, 5, 3, 4, 9, 4 }, "static const int fixed = 0 ?: 3;", [[
      int n = one, v[2] = { 4, 9 }, *none = NULL;
      OUT(one - 1 ?: 7); OUT(one ?: 7); OUT(0 ?: one - 1 ?: 2.5);
      OUT(n++ ?: n--); OUT(n);
      OUT((n -= 2) ?: (n += 2)); OUT((n - 2 ?: 0) ?: 5);
      OUT(fixed); OUT(*(none ?: v)); OUT((v ?: none)[1]); OUT(sizeof(n ?: 1));]], true)
  end)

  it("has compound literals, which last to the end of their block", function()
    gives({ 3, 6, 8, 5, 20, 4, 2, 3, 12, 7, 9, 2, 1, 5 }, [[
      typedef struct { f64 x, y; } pair;
      static f64 total(pair p) { return p.x + p.y; }
      static int sum(const int *v, int n) { int s = 0; while (n--) s += v[n]; return s; }
      static const int *table = (const int[]){ 7, 8, 9 };
      static pair *home = &(pair){ .y = 9 };
      static pair swapped(pair p) { return (pair){ p.y, p.x }; }]], [[
      OUT(total((pair){ 2, one }));
      OUT(sum((int[]){ 1, 2, 3.5 * one }, 3));
      int *v = (int[4]){ [2] = 7 }, *w = &(int){ 5 };
      pair *p = one ? &(pair){ 10, 20 } : NULL;
      v[2]++;
      OUT(v[2] + v[3]); OUT(*w); OUT(p->y);
      OUT((int){ 3 } += one);
      for (int k = 0; k < 2; k++) { int *fresh = (int[]){ 1 }; *fresh += 1; if (k) OUT(*fresh); }
      if (one) OUT((f64[]){ 2, 3 }[one]); else OUT(-1);
      OUT(sizeof (int[]){ 1, 2, 3 }); OUT(table[0]); OUT(home->y);
      OUT(swapped((pair){ 1, 2 }).x);
      for (int *c = (int[]){ 0 }; sum((int[]){ *c, 1 }, 2) < 3; ++*c) if (*c) OUT(*c);
      OUT((struct { int a[2]; }){ { 4, 5 } }.a[1]);]])
    local body = { kp.let("w", "(int[]){ 2, 4 }[i]"), "acc += w;", reduce = kp.sum "acc" }
    compiles_for_cuda(2, {}, body)
    same(2 + 4, kp.parallel_reduce(2, {}, body))
  end)

  it("has C's initialisers", function()
    gives({ 1, 2, 0, 5, 6, 9, 3, 4, 2.5, 255, 99, 3, 7, 8, 0, 2, 6, 1, 0, 3 }, [[
      struct in { int a, b[3]; };
      struct all { f32 x; struct in in[2]; int : 3; unsigned bits : 4; const char *name; };
      union u { int i; f64 d; struct { short lo, hi; }; };
      static const struct all fixed = { .in[1].b[1] = 5, 6, .x = 1.0, .in[0] = { 2 }, .bits = 3, .bits = 9 };
      static const u8 bytes[] = { [2] = -1, [0] = 1.5 };
      static const int nothing;]], [[
      OUT(fixed.x); OUT(fixed.in[0].a); OUT(fixed.in[1].a); OUT(fixed.in[1].b[1]); OUT(fixed.in[1].b[2]);
      OUT(fixed.bits);
      int flat[2][2] = { 1, 2 * one, 3.9 * one, { 4 } };
      OUT(flat[1][0]); OUT(flat[1][1]);
      union u a = { .d = 2.5 }, b = { .hi = 8, .lo = 7 * one };
      OUT(a.d); OUT(bytes[2]);
      char full[3] = "abc", names[][2] = { "xy", "z" }, wrapped[] = { "hi" };
      OUT(full[2]); OUT(sizeof wrapped); OUT(b.lo); OUT(b.hi); OUT(names[1][1]);
      f32 narrow = { 2.0 * one };
      struct in copies[2] = { [1] = fixed.in[1] };
      bool truths[] = { &a, 0.0 };
      const int unset;
      OUT(narrow); OUT(copies[1].b[2]); OUT(truths[0]); OUT(nothing); OUT(sizeof bytes);]])
  end)

  it("has C's conversions and types", function()
    gives({ 4, 2, 3, 1, 0, 1, 1, 0, 1, 4, 4, 4, 4, 4, 300, 98, 2, 1, 1, 0.5, 4, 16, 1 }, [[
      enum colour { RED, GREEN, BLUE };
      static enum colour next(enum colour c) { return c + 1; }
      static f64 *cast(void *p) { return p; }
      static int second(char *s) { return s[1]; }
      static _Noreturn void never(void) { for (;;) {} }]], [[
      f64 store[2] = { 4, 0.5 };
      void *raw = store;
      f64 *p = raw, *q; q = one ? raw : (void *)0;
      OUT(*p);
      enum colour c = 0; c++; c += one; OUT(c); OUT(next(c));
      _Bool flag = 0; flag++; OUT(flag++); OUT(--flag); OUT(--flag); OUT(flag--); OUT(flag++);
      struct { bool on : 1; } bits = { 0 }; bits.on++; OUT(bits.on);
      char x = 1, y = 2;
      OUT(sizeof 'a'); OUT(sizeof(x < y)); OUT(sizeof(one ? x : y)); OUT(sizeof !x); OUT(sizeof RED);
      typeof(x < y) wide = 300; __auto_type letter = 'a'; __typeof__(store) twin = { 1, 2 };
      OUT(wide); OUT(second(one ? "ab" : "cd")); OUT(twin[1]); OUT(_Generic(letter, int: 1, default: 0));
      register int r = 1; auto int s = r; OUT(s);
      OUT(*cast(raw + 8)); OUT(*q);
      static _Alignas(16) char aligned[3]; _Static_assert(sizeof 'a' == 4, "as in C");
      OUT((size_t)aligned % 16 + _Alignof(struct { _Alignas(16) char c; }));
      switch ((u32)-one) { case -1: OUT(1); }
      if (!one) never();]])
  end)

  it("has C's scopes", function()
    gives({ 3, 2, 5, 6, 8, 7, 11, 4, 9, 10, 3, 4, 1, 6, 5 }, [[
      struct outer { struct inner { int v; } in; enum { LOW = 2 } level; const int id; };
      typedef struct node *node;
      struct node { node next; int new; };
      typedef f64 real, class; struct named { real real; class this; };
      struct packet { int count; f64 data[]; };
      static int twice; static int twice;
      extern const int late[]; static int early(void) { return late[1]; } const int late[] = { 3, 4 };
      static int counter(void) { static int calls = 8; return ++calls; }
      static int add(int a, int b) { return a + b; }
      static int (*const operations[])(int, int) = { add, &add };
      struct shape { union { struct { int w, h; }; int sides[2]; }; };]], [[
      struct inner in = { 3 }; OUT(in.v); OUT(LOW);
      struct node last = { NULL, 5 }; node head = &(struct node){ &last }; OUT(head->next->new);
      int tag = 6; { struct tag { int a; }; OUT(tag); }
      OUT(sizeof(struct fresh { int a, b; })); struct fresh f = { .b = 7 }; OUT(f.b);
      struct named n = { 11 }; OUT(n.real + twice); OUT(early()); OUT(counter()); OUT(operations[one](4, 6));
      struct shape s = { .w = 3, .h = 4 }; OUT(s.sides[0]); OUT((&s)->h);
      f64 words[2] = { 0, 9 }; OUT(((struct packet *)words)->data[0] - sizeof(struct packet));
      for (int k = 0; k < 1; k++) { int k = 6; OUT(k); }
      struct outer o = { .id = 5 }; OUT(o.id);]])
  end)

  it("may jump past an initialiser", function()
    gives({ 2, 5, 3, 7 }, [[
      static int pick(int k) {
        switch (k) {
        case 0:; const int a = 4, b[2] = { a, 1 }; return b[0] + b[1];
        case 1:; struct { f64 x; } s = { 3 }; return s.x;
        default: return -1;
        }
      }]], [[
      if (one) goto past;
      int skipped = 1; char text[] = "no"; const f64 *p = NULL;
      OUT(skipped + text[0] + !p);
      past: skipped = 2; OUT(skipped); OUT(pick(0)); OUT(pick(one));
      int kept = 7; goto end;
      end: OUT(kept);]])
  end)

  it("has C's array parameters", function()
    gives({ 3, 6, 24, 11, 5, 4, 21, 1, 1, 4, 48 }, [[
      static f64 first(int n, const f64 v[static 2], f64 w[restrict const n]) { return v[1] + w[0]; }
      static f64 corner(int n, int m, f64 a[n][m]);
      static f64 corner(int n, int m, f64 a[n][m]) { return a[n - 1][m - 1]; }
      static f64 row_bytes(int m, f64 (*a)[m]) { m = 0; return sizeof *a; }
      static int deep(int m, int k, int a[][m][k][2]) { return a[1][0][1][1]; }
      static f64 walk(int m, f64 a[][m]) { f64 s = corner(1, m, a); a++; return s + corner(1, m, a) + 12; }]], [[
      f64 a[2][3] = { 1, 2, 3, 4, 5, 6 };
      int b[2][2][2][2] = { [1][0][1][1] = 11 }, m = 2 + one;
      OUT(first(3, a[0], a[0] + 0)); OUT(corner(2, m, a)); OUT(row_bytes(m, a)); OUT(deep(2, 2, b));
      f64 (*rows)[m] = (f64 (*)[m])&a[0][0];
      OUT(rows[1][1]); OUT(**(rows + 1)); OUT(walk(m, rows));
      f64 (*last)[m]; last = a + 1;
      OUT(last - rows); OUT(last && last != NULL && last > rows); OUT(**last); OUT(sizeof(f64[2][m]));]])
  end)

  it("has ({ }), with jumps out of it", function()
    gives({ 9, 0, 4, 3, 1, 3, -1, 8, 2, 6 }, [[
      #define SQUARE(x) ({ typeof(x) x_ = (x); x_ * x_; })
      static int half(int k) { return ({ if (k % 2) return -1; k; }) / 2; }]], [[
      int a = 2, b = SQUARE(a + one), calls = 0;
      OUT(b);
      if (!one && ({ calls++; 1; })) calls += 10; else OUT(calls);
      OUT(one ? SQUARE(a) : ({ calls++; 0; }));
      while (SQUARE(a) < 9) a++;
      OUT(a);
      for (int k = 0; SQUARE(k) < 99; k += ({ 1; })) { ({ if (k > 3) break; if (k % 2 == 0) continue; }); OUT(k); }
      OUT(half(3)); OUT(half(SQUARE(SQUARE(2))));
      do calls++; while (({ calls < 2; }));
      OUT(calls); OUT((calls++, ({ calls * 2; })));]])
  end)

  it("rewrites what it understands beside opaque text", function()
    gives({ 2, 3, 5, 8 }, [[
      struct s { union { int a; f32 b; }; enum e { A = 5 } e; };
      typedef struct { int x, y; } p;]], [[
      struct s v = { .a = 2, .e = 5 };
      OUT(v.a * (sizeof __func__ > 0)); OUT((p){ .y = 3 }.y); OUT(v.e);
      int open[] = { __func__[0], 1 }; OUT(sizeof open);]], true)
  end)

  it("means the header's function by a name of the C library", function()
    gives({ 101, 102, 7, 8, 9, 101 }, [[
      static f64 log(f64 x) { return x + 100; }
      f64 cbrt(f64 x) { return x + 100; }
      static size_t strlen(const char *s) { return 7; }
      int toupper(int c) { return 8; }
      static int ffs(int c) { return 9; }]],
      [[OUT(log(1)); OUT(cbrt(2)); OUT(strlen("a")); OUT(toupper('a')); OUT(ffs(1)); OUT(log(one));]])
    local _, message = pcall(kp.parallel_for, 1, {}, { "twice(1, 2);", header = "static void twice(int k) {}" })
    support.contains(message, "twice")
    same(nil, message:find "kp_helper")
  end)
end)

describe("a failed assert in a helper", function()
  local header = [[
    static i64 checked(i64 k) { assert(k > 0 && k < 4); return k; }
    static i64 share(i64 k) { return 12 / checked(k); }
    static void put(f64 *to, i64 k) { (void)(assert(k > 0 && k < 4), 0); to[k << 40] = 1; }
    static i64 later(i64 k);
    static i64 through(i64 (*f)(i64), i64 k) { return 12 / f(k); }
    static i64 later(i64 k) { return share(k); }]]

  it("ends the helper, its callers and the string", function()
    for _, text in ipairs { "x(0) = 12 / share(k);", "put(&x(0), k - 1);", "x(0) = 12 / through(later, k);",
      "for (int j = 1; j < 3 && checked(j + 2) > 0; j++) continue; x(k - 1 << 40) = 1;",
      { kp.let("v", "12 / checked(k)"), "x(1) = 0 * v;" } } do
      local args, body = { x = kp.view("f64", 4), k = 0 }, { text, header = header }
      if type(text) == "table" then body = { text[1], text[2], header = header } end
      compiles_for_cuda(1, args, body)
      local ok, message = pcall(function()
        kp.parallel_for(1, args, body)
        kp.fence()
      end)
      same(false, ok)
      support.contains(message, "assertion failed: k > 0 && k < 4")
      same({ 0, 0, 0, 0 }, args.x:totable())
    end
  end)

  it("is not reached where C would not call the helper", function()
    gives({ 0, 1, 6, 8, 3 }, header, [[
      OUT(!one && checked(0)); OUT(one || checked(0)); OUT(one ? share(2) : share(0)); OUT(sizeof checked(0));
      OUT(through(later, 3));]])
  end)
end)
