// The first half of Philox's bits, for the counter's low half alone. It multiplies 32 bits by 32 within 64-bit lanes,
// which is one instruction that gcc does not find. So gcc is given SIMD versions, under the names of the x86-64 vector
// function ABI. They are assembly, as four of them in C would double a kernel's compile time.
// clang-format off
#if defined __AVX2__ && !defined __clang__
#define KP_PHILOX_LOW(counter, key) kp_philox_low(counter, key)
u64 kp_philox_low(u64 counter, u64 key) __attribute__((__const__, __nothrow__, __simd__("notinbranch"), __visibility__("hidden")));
// The words are in registers 0, 2, 3 and 4, and the key in 1 and 5. A lane's upper half is ignored until the end.
#define KP_PHILOX_LANES(label, r, xor) label ":\n" \
  "vpbroadcastq .Lkp_philox(%rip), " r "8; vpbroadcastq .Lkp_philox+8(%rip), " r "9\n" \
  "vpbroadcastq .Lkp_philox+16(%rip), " r "10; vpbroadcastq .Lkp_philox+24(%rip), " r "11\n" \
  "vpsrlq $32, " r "1, " r "5; vpsrlq $32, " r "0, " r "2; vpmuludq " r "8, " r "0, " r "4\n" \
  xor " " r "1, " r "2, " r "0; vpsrlq $32, " r "4, " r "3; " xor " " r "5, " r "3, " r "3; vpxor %xmm2, %xmm2, %xmm2\n" \
  ".rept 8\n" \
  "vpaddd " r "10, " r "1, " r "1; vpaddd " r "11, " r "5, " r "5\n" \
  xor " " r "1, " r "2, " r "6; " xor " " r "5, " r "4, " r "7\n" \
  "vpmuludq " r "9, " r "3, " r "2; vpmuludq " r "8, " r "0, " r "4\n" \
  "vpsrlq $32, " r "2, " r "0; vpshufd $0xf5, " r "4, " r "3\n" \
  xor " " r "6, " r "0, " r "0; " xor " " r "7, " r "3, " r "3\n" \
  ".endr\n" \
  "vpaddd " r "10, " r "1, " r "1; " xor " " r "1, " r "2, " r "6; vpmuludq " r "9, " r "3, " r "2\n" \
  "vpsllq $32, " r "6, " r "6; " xor " " r "6, " r "2, " r "2; vpshufd $0xb1, " r "2, " r "0; ret\n"
__asm__(".pushsection .rodata; .p2align 3\n"
  ".Lkp_philox: .quad 0xD2511F53, 0xCD9E8D57, 0x9E3779B9, 0xBB67AE85\n"
  ".popsection; .pushsection .text; .p2align 4\n"
  KP_PHILOX_LANES("_ZGVdN4vv_kp_philox_low", "%ymm", "vpxor")
  KP_PHILOX_LANES("_ZGVbN2vv_kp_philox_low: _ZGVcN2vv_kp_philox_low", "%xmm", "vpxor")
#ifdef __AVX512F__
  KP_PHILOX_LANES("_ZGVeN8vv_kp_philox_low", "%zmm", "vpxorq")
#endif
  "kp_philox_low: mov %edi, %eax; shr $32, %rdi; xor %ecx, %ecx; xor %edx, %edx; mov %rsi, %r8; shr $32, %r8\n"
  "mov $0xD2511F53, %r9d; mov $0xCD9E8D57, %r10d\n"
  ".rept 10\n"
  "xor %esi, %edi; xor %r8d, %edx; imul %r9, %rax; imul %r10, %rcx; add $0x9E3779B9, %esi; add $0xBB67AE85, %r8d\n"
  "mov %rax, %r11; shr $32, %r11; xor %edx, %r11d; mov %eax, %edx\n"
  "mov %rcx, %rax; shr $32, %rax; xor %edi, %eax; mov %ecx, %edi; mov %r11d, %ecx\n"
  ".endr\n"
  "shl $32, %rdi; or %rdi, %rax; ret\n"
  ".popsection");
#endif
// clang-format on
