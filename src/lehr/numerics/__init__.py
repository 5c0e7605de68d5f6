"""Small linear algebra and SIMD operations that kernels can inline."""
