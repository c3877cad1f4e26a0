// Debian 12 has newer versions of these two functions than Red Hat 9, which many clusters run.
// scripts/build-wheel.sh sends their calls here with the linker's --wrap, so that the wheel asks for the
// older versions.

#ifdef __x86_64__
__asm__(".symver old_hypot, hypot@GLIBC_2.2.5");
#else
__asm__(".symver old_hypot, hypot@GLIBC_2.17");
#endif
double old_hypot(double x, double y);
double __wrap_hypot(double x, double y) { return old_hypot(x, y); }

// std::condition_variable::wait
__asm__(".symver old_wait, _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE@GLIBCXX_3.4.11");
void old_wait(void* condition, void* lock);
void __wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE(void* condition, void* lock) {
    old_wait(condition, lock);
}
