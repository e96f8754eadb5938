// Subscripts that check their bounds. It follows checker.h, and replaces some of common.h.

KP_EXPORT const kp_checker *kp_the_checker;

#define KP_UNSEEN __attribute__((__no_sanitize__("thread"), __noinline__))
#define KP_FAILURE(name, parameters, arguments)                                                                        \
  KP_UNSEEN __attribute__((__noreturn__, __cold__)) static void kp_##name parameters {                                 \
    kp_the_checker->kp_##name arguments;                                                                               \
    __builtin_trap();                                                                                                  \
  }
KP_FAILURES(KP_FAILURE)

// The compiler calls this in place of a division that would trap.
typedef struct {
  const char *file;
  u32 line;
} kp_position;
KP_UNSEEN void __ubsan_handle_divrem_overflow(void *data, void *dividend, void *divisor) {
  const kp_site at = {((kp_position *)data)->file, NULL, ((kp_position *)data)->line};
  kp_bad_division(&at);
}

// And this for an index outside a C array. A type's `info` is twice the logarithm of its bits, plus 1 if it is signed.
typedef struct {
  u16 kind, info;
  char name[];
} kp_type_description;
KP_UNSEEN void __ubsan_handle_out_of_bounds(void *data, void *index) {
  const struct {
    kp_position at;
    const kp_type_description *array, *index;
  } *about = data;
  const kp_site at = {about->at.file, NULL, about->at.line};
  const int spare = about->index->info % 2 && about->index->info < 12 ? 64 - (1 << about->index->info / 2) : 0;
  kp_bad_index(&at, about->array->name, (i64)((u64)index << spare) >> spare);
}

#undef KP_VIEW
#define KP_VIEW(rank, T)                                                                                               \
  typedef struct {                                                                                                     \
    T *kp_data;                                                                                                        \
    i64 kp_extents[rank], kp_strides[rank];                                                                            \
    const char *kp_name;                                                                                               \
    char kp_rank_##rank;                                                                                               \
  } view##rank##_##T;

// clang-format off
#define KP_SHAPE(rank) struct { i64 kp_extents[rank], kp_strides[rank]; }
#define KP_OVER1(f, v, a) f(0, v, a)
#define KP_OVER2(f, v, a, b) KP_OVER1(f, v, a) f(1, v, b)
#define KP_OVER3(f, v, a, b, c) KP_OVER2(f, v, a, b) f(2, v, c)
#define KP_OVER4(f, v, a, b, c, d) KP_OVER3(f, v, a, b, c) f(3, v, d)
#define KP_OVER5(f, v, a, b, c, d, e) KP_OVER4(f, v, a, b, c, d) f(4, v, e)
#define KP_OVER6(f, v, a, b, c, d, e, g) KP_OVER5(f, v, a, b, c, d, e) f(5, v, g)
#define KP_OVER7(f, v, a, b, c, d, e, g, h) KP_OVER6(f, v, a, b, c, d, e, g) f(6, v, h)
#define KP_OVER8(f, v, a, b, c, d, e, g, h, i) KP_OVER7(f, v, a, b, c, d, e, g, h) f(7, v, i)
#define KP_TAKE(d, v, index) const kp_auto kp_j##d = +(index); (void)sizeof ""[kp_j##d];
#define KP_BEYOND(d, v, index) || (u64)kp_j##d >= (u64)(v).kp_extents[d] + kp_edge
#define KP_PAIR(d, v, index) (i64)kp_j##d, (v).kp_extents[d],
#define KP_TERM(d, v, index) + (i64)kp_j##d * (v).kp_strides[d]

// Under KP_EDGE an index may equal its extent. The subscripts within that index get no such leave.
enum { kp_slack = 0 };
#define KP_EDGE(element) (*({ enum { kp_slack = 1 }; &element; }))
#define KP_SITE(name) static const kp_site kp_this_site = {__FILE__, name, __LINE__}
#define KP_LOCATE(result, literal, name, data, v, rank, ...) ({ \
  KP_SITE(literal); \
  enum { kp_edge = kp_slack }; \
  enum { kp_slack = 0 }; \
  KP_OVER##rank(KP_TAKE, v, __VA_ARGS__) \
  if (0 KP_OVER##rank(KP_BEYOND, v, __VA_ARGS__)) \
    kp_stray(&kp_this_site, name, rank, (const i64[]){KP_OVER##rank(KP_PAIR, v, __VA_ARGS__)}); \
  const kp_auto kp_found = data KP_OVER##rank(KP_TERM, v, __VA_ARGS__); \
  result; })

// The second is for a view that nothing writes, and whose addresses are not taken.
#define KP_ELEMENT_IN(name, ...) (*KP_LOCATE(KP_NOTED, name, name, __VA_ARGS__))
#define KP_VALUE_IN(name, ...) KP_LOCATE(KP_UNNOTED, name, name, __VA_ARGS__)
#undef KP_ELEMENT_OF
#define KP_ELEMENT_OF(rank, v, ...) \
  (*KP_LOCATE((void)sizeof (v).kp_rank_##rank; KP_NOTED, NULL, (v).kp_name, (v).kp_data, v, rank, __VA_ARGS__))
#define KP_NOTED kp_found
#define KP_UNNOTED *kp_found
// clang-format on
