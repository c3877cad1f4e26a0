! Inverts a symmetric indefinite matrix, which Cholesky would refuse, and then a stack of its multiples.
program invert
    use, intrinsic :: iso_fortran_env, only: real64
    use tileinv
    implicit none

    real(real64), parameter :: matrix(3, 3) = reshape([-1, 2, 0, 2, -5, 0, 0, 0, -1], [3, 3])
    real(real64), parameter :: inverse(3, 3) = reshape([-5, -2, 0, -2, -1, 0, 0, 0, -1], [3, 3])
    real(real64) :: a(3, 3), stack(3, 3, 100)
    type(tileinv_report) :: report
    integer :: info, k

    a = matrix
    call tileinv_invert(a, info, report=report)
    if (info /= TILEINV_OK) error stop tileinv_message()
    print '(3f8.3)', transpose(a)
    print '("condition ", f0.1)', report%condition
    if (.not. all(abs(a - inverse) < 1e-12_real64)) error stop "the inverse is wrong"

    do k = 1, size(stack, 3)
        stack(:, :, k) = k*matrix
    end do
    call tileinv_invert(stack, info)
    if (info /= TILEINV_OK) error stop tileinv_message()
    do k = 1, size(stack, 3)
        if (.not. all(abs(k*stack(:, :, k) - inverse) < 1e-12_real64)) error stop "the stack is wrong"
    end do
end program
