/* The return type of functions that are compiled once per instruction set and chosen at load time. */
#include <stdlib.h>

/* clang 14 miscompiles a cloned function that is called before it is defined, as Cython's are. */
#if !defined(__x86_64__) || !defined(__GLIBC__) || defined(__clang__) || defined(MIXEXP_NO_DISPATCH)
#define MIXEXP_DISPATCHED __attribute__((flatten)) void
#else
#define MIXEXP_DISPATCHED \
    __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) void
#endif

/* Eight doubles, loadable from any address of a double. Compilers split it where registers are narrower. */
typedef double mixexp_vector __attribute__((vector_size(64), aligned(8), may_alias));
#define MIXEXP_ZEROS ((mixexp_vector){0})
