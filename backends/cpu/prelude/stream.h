// Copies past the cache, on x86-64. A line that is only partly covered is stored as usual.

#ifdef __AVX__
typedef char kp_vector __attribute__((__vector_size__(32), __aligned__(1), __may_alias__));
#define KP_STORE_PAST_CACHE "vmovntdq %1, %0"
#else
typedef char kp_vector __attribute__((__vector_size__(16), __aligned__(1), __may_alias__));
#define KP_STORE_PAST_CACHE "movntdq %1, %0"
#endif

KP_INLINE void kp_stream(char *to, const char *from, size_t bytes) {
  size_t done = kp_min(-(uintptr_t)to % 64, bytes);
  if (done) __builtin_memcpy(to, from, done);
  for (; done + 64 <= bytes; done += 64)
    KP_UNROLL_ALL for (size_t at = 0; at < 64; at += sizeof(kp_vector)) __asm__(
        KP_STORE_PAST_CACHE : "=m"(*(kp_vector *)(to + done + at)) : "x"(*(const kp_vector *)(from + done + at)));
  if (done < bytes) __builtin_memcpy(to + done, from + done, bytes - done);
}
