// What the script's C needs once it has been rewritten as C++.

template <class T> using kp_same = T;

// Gives an object its initial value, away from its declaration.
template <class T> struct kp_box {
  typedef kp_box kp_self; // keeps the braces out of deduction
  T kp_value;
};
template <class T, class V> KP_INLINE void kp_put(T &to, const V &from) { to = from; }
template <class T, class V, size_t Length> KP_INLINE void kp_put(T (&to)[Length], const V (&from)[Length]) {
  for (size_t k = 0; k < Length; k++) kp_put(to[k], from[k]);
}
template <class T> KP_INLINE T &kp_fill(T &to, const typename kp_box<T>::kp_self &from) {
  return kp_put(to, from.kp_value), to;
}

// A flexible array member, given the end of the member before it.
template <class T> KP_INLINE T *kp_after(const volatile void *end) {
  return (T *)((char *)end + -(size_t)end % alignof(T));
}

template <class T> KP_INLINE bool kp_raise(T &flag) {
  const bool old = flag;
  flag = true;
  return old;
}

template <class T> KP_INLINE void kp_point(T *&pointer, const void *to) { pointer = (T *)to; }
template <class Rows> KP_INLINE void kp_point(Rows &rows, const void *to) { rows = to; }

// A pointer to arrays whose length is a variable. `Row` is what one of them decays to.
template <class Row> struct kp_rows {
  Row kp_first;
  i64 kp_length;
  KP_INLINE Row operator*() const { return kp_first; }
  KP_INLINE Row operator[](i64 k) const { return kp_first + k * kp_length; }
  KP_INLINE kp_rows operator+(i64 k) const { return {(*this)[k], kp_length}; }
  KP_INLINE kp_rows operator-(i64 k) const { return *this + -k; }
  KP_INLINE kp_rows &operator+=(i64 k) { return *this = *this + k; }
  KP_INLINE kp_rows &operator-=(i64 k) { return *this = *this - k; }
  KP_INLINE kp_rows &operator++() { return *this += 1; }
  KP_INLINE kp_rows &operator--() { return *this -= 1; }
  KP_INLINE kp_rows operator++(int) { return ++*this - 1; }
  KP_INLINE kp_rows operator--(int) { return --*this + 1; }
  KP_INLINE kp_rows &operator=(const void *to) { return kp_point(kp_first, to), *this; }
  KP_INLINE explicit operator bool() const { return (const void *)kp_first; }
  template <class T> KP_INLINE operator T *() const { return (T *)kp_first; }
};
template <class T> KP_INLINE T *kp_rows_of(T *first) { return first; }
template <class T, class... More> KP_INLINE auto kp_rows_of(T *first, i64 length, More... more) {
  return kp_rows<decltype(kp_rows_of(first, more...))>{kp_rows_of(first, more...), length};
}
template <class T> KP_INLINE size_t kp_row_bytes(T *) { return sizeof(T); }
template <class Row> KP_INLINE size_t kp_row_bytes(kp_rows<Row> rows) { return rows.kp_length * kp_row_bytes(*rows); }
template <class Row> KP_INLINE i64 kp_rows_apart(kp_rows<Row> a, const void *b) {
  return ((const char *)(const void *)a - (const char *)b) / (i64)kp_row_bytes(a);
}
