module callbacks
    use, intrinsic :: iso_c_binding
    implicit none
contains
    integer(c_int) function stop_at_once(phase, fraction, seconds_left, context) bind(c)
        type(c_ptr), value :: phase, context
        real(c_double), value :: fraction, seconds_left

        stop_at_once = merge(0, 1, c_associated(phase) .and. .not. c_associated(context) .and. &
                             fraction >= 0 .and. seconds_left < huge(fraction))
    end function
end module

program api_test
    use, intrinsic :: iso_c_binding, only: c_loc, c_funloc, c_int64_t
    use, intrinsic :: iso_fortran_env, only: real32, real64
    use tileinv
    implicit none

    ! Unsymmetric, so that a transposition shows. The determinant is 1.
    real(real64), parameter :: matrix(3, 3) = reshape([1, 0, 5, 2, 1, 6, 3, 4, 0], [3, 3])
    real(real64), parameter :: inverse(3, 3) = reshape([-24, 20, -5, 18, -15, 4, 5, -4, 1], [3, 3])
    real(real64), parameter :: x(3, 2) = reshape([1, 2, 3, -4, 5, -6], [3, 2])
    complex(real64), parameter :: i = (0, 1)
    integer :: info

    call every_type()
    call vectors()
    call sections()
    call options_and_report()
    call complex_shift_out_of_place()
    call kept_factors()
    call parts_and_stacks()
    call cancelling()
    call failures()

contains

    subroutine expect(what, status, holds)
        character(*), intent(in) :: what
        integer, intent(in) :: status
        logical, intent(in) :: holds

        if (info == status .and. holds) return
        print '(a, ": status ", i0, ", message: ", a)', what, info, tileinv_message()
        error stop 1
    end subroutine

    subroutine expect_error(status, words)
        integer, intent(in) :: status
        character(*), intent(in) :: words

        call expect(words, status, index(tileinv_message(), words) > 0)
    end subroutine

    elemental logical function small(error)
        real(real64), intent(in) :: error

        small = abs(error) < 1e-4_real64
    end function

    ! Each type computes b = A x, then b = A \ b, then the inverse.
    subroutine every_type()
        real(real32) :: s(3, 3), sb(3, 2)
        real(real64) :: d(3, 3), db(3, 2)
        complex(real32) :: c(3, 3), cb(3, 2)
        complex(real64) :: z(3, 3), zb(3, 2)

        s = real(matrix, real32)
        call tileinv_multiply(s, real(x, real32), sb, info)
        call tileinv_solve(s, sb, info)
        call tileinv_invert(s, info)
        call expect("real32", TILEINV_OK, all(small(sb - x)) .and. all(small(s - inverse)))

        d = matrix
        call tileinv_multiply(d, x, db, info)
        call tileinv_solve(d, db, info)
        call tileinv_invert(d, info)
        call expect("real64", TILEINV_OK, all(small(db - x)) .and. all(small(d - inverse)))

        c = cmplx(i*matrix, kind=real32)
        call tileinv_multiply(c, cmplx(x, kind=real32), cb, info)
        call tileinv_solve(c, cb, info)
        call tileinv_invert(c, info)
        call expect("complex32", TILEINV_OK, all(small(abs(cb - x))) .and. all(small(abs(i*c - inverse))))

        z = i*matrix
        call tileinv_multiply(z, cmplx(x, kind=real64), zb, info)
        call tileinv_solve(z, zb, info)
        call tileinv_invert(z, info)
        call expect("complex64", TILEINV_OK, all(small(abs(zb - x))) .and. all(small(abs(i*z - inverse))))
    end subroutine

    subroutine vectors()
        real(real64) :: b(3)

        call tileinv_multiply(matrix, x(:, 1), b, info)
        call expect("multiply a vector", TILEINV_OK, all(small(b - matmul(matrix, x(:, 1)))))
        call tileinv_solve(matrix, b, info)
        call expect("solve for a vector", TILEINV_OK, all(small(b - x(:, 1))))
    end subroutine

    subroutine sections()
        real(real64) :: a(6, 4), b(2, 3), c(4, 3), stack(4, 4, 3)

        a = 7
        b = 7
        c = 7
        a(1::2, 4:2:-1) = matrix
        b(2, :) = matmul(matrix, x(:, 1))
        call tileinv_solve(a(1::2, 4:2:-1), b(2, :), info)
        call expect("solve for a row", TILEINV_OK, all(small(b(2, :) - x(:, 1))))
        call tileinv_multiply(transpose(x), a(1::2, 4:2:-1), c(2::2, :), info)
        call expect("multiply sections", TILEINV_OK, all(small(c(2::2, :) - matmul(transpose(x), matrix))))
        call invert_assumed_shape(a(1::2, 4:2:-1))
        call expect("invert a section", TILEINV_OK, all(small(a(1::2, 4:2:-1) - inverse)))
        call expect("leave the rest", TILEINV_OK, all(small(a(2::2, :) - 7)) .and. all(small(a(:, 1) - 7)))

        stack = 7
        stack(:3, :3, ::2) = spread(matrix, 3, 2)
        call tileinv_invert(stack(:3, :3, ::2), info)
        call expect("a stack's section", TILEINV_OK, all(small(stack(:3, :3, ::2) - spread(inverse, 3, 2))))
    end subroutine

    ! Here the compiler learns only at run time that the array is strided.
    subroutine invert_assumed_shape(a)
        real(real64), intent(inout) :: a(:, :)

        call tileinv_invert(a, info)
    end subroutine

    subroutine options_and_report()
        real(real64), target :: diagonal(2) = [1, 3]
        real(real64) :: a(2, 2)
        type(tileinv_options) :: options
        type(tileinv_report) :: report

        options = tileinv_options(gpus=TILEINV_NO_GPUS, triangle=TILEINV_UPPER, shift=1)
        call tileinv_start(info, options)
        call expect("start", TILEINV_OK, .true.)
        options%shift_vector = c_loc(diagonal)
        a = reshape([0, 99, 1, 0], [2, 2]) ! with these options, [2 1; 1 4]
        call tileinv_invert(a, info, options, report)
        call expect("options", TILEINV_OK, all(small(7*a - reshape([4, -1, -1, 2], [2, 2]))))
        call expect("report", TILEINV_OK, small(exp(report%log_abs_determinant) - 7) .and. &
                    small(abs(report%determinant_sign - 1)) .and. report%passed == 1 .and. &
                    report%structure == TILEINV_POSITIVE_DEFINITE)
        call tileinv_stop(info)
        call expect("stop", TILEINV_OK, .true.)
    end subroutine

    subroutine complex_shift_out_of_place()
        complex(real64), target :: diagonal(1) = [(1, 2)]
        complex(real64) :: a(1, 1) = 1, found(1, 1)
        type(tileinv_report) :: report

        call tileinv_invert_into(a, found, info, tileinv_options(shift=(1d0, 1d-1)), report)
        call expect("complex shift", TILEINV_OK, small(abs(found(1, 1)*(2d0, 1d-1) - 1)) .and. &
                    small(abs(a(1, 1) - 1)) .and. report%error > 0 .and. report%error < 1d-14)
        call tileinv_invert_into(a, found, info, tileinv_options(shift_vector=c_loc(diagonal), complex_shift_vector=1))
        call expect("complex shifts", TILEINV_OK, small(abs(found(1, 1)*(2, 2) - 1)))
    end subroutine

    subroutine kept_factors()
        type(tileinv_factors) :: factors
        type(tileinv_report) :: report
        real(real64) :: b(3, 2), found(3, 3)
        integer :: unit

        call tileinv_factor(matrix, factors, info)
        call tileinv_save(factors, "fortran-factors.h5", info, tileinv_options(overwrite=1))
        call tileinv_load("fortran-factors.h5", factors, info, report=report)
        call expect("load", TILEINV_OK, small(report%log_abs_determinant))
        open (newunit=unit, file="fortran-factors.h5")
        close (unit, status="delete")
        b = matmul(matrix, x)
        call tileinv_solve(factors, b, info)
        call expect("solve with factors", TILEINV_OK, all(small(b - x)))
        call tileinv_invert_into(factors, found, info)
        call expect("invert factors", TILEINV_OK, all(small(found - inverse)))
        call tileinv_solve(factors, b(:2, 1), info)
        call expect_error(TILEINV_BAD_INPUT, "a(2)")
        call tileinv_free(factors)
        call tileinv_solve(factors, b, info)
        call expect_error(TILEINV_BAD_INPUT, "no factors")
    end subroutine

    subroutine parts_and_stacks()
        integer(c_int64_t), target :: rows(2) = [2, 0]
        type(tileinv_report) :: report
        real(real64) :: diagonal(3), some(2, 3), l(3, 3), b(3, 2)

        call tileinv_invert_into(matrix, diagonal, info, tileinv_options(diagonal=1))
        call expect("diagonal", TILEINV_OK, all(small(diagonal - [-24, -15, 1])))
        call tileinv_invert_into(matrix, some, info, tileinv_options(only_rows=c_loc(rows), only_rows_count=2))
        call expect("rows", TILEINV_OK, all(small(some - inverse([3, 1], :))))
        call tileinv_invert_into(matrix, some, info, tileinv_options(diagonal=1))
        call expect_error(TILEINV_BAD_INPUT, "b(2, 3)")
        call tileinv_logdet(matrix, info, tileinv_options(scale=2), report)
        call expect("logdet", TILEINV_OK, small(exp(report%log_abs_determinant) - 8))
        call tileinv_cholesky(matmul(matrix, transpose(matrix)), l, info)
        call expect("cholesky", TILEINV_OK, all(small(matmul(l, transpose(l)) - matmul(matrix, transpose(matrix)))) &
                    .and. small(l(1, 2)))
        b = matmul(matrix, x)
        call tileinv_solve(spread(matrix, 3, 2), b, info)
        call expect("a stack of systems", TILEINV_OK, all(small(b - x)))
    end subroutine

    subroutine cancelling()
        use callbacks, only: stop_at_once
        real(real64) :: a(3, 3)

        a = matrix
        call tileinv_invert(a, info, tileinv_options(progress=c_funloc(stop_at_once)))
        call expect("cancelling", TILEINV_STOPPED, all(small(a - matrix)))
    end subroutine

    subroutine failures()
        real(real64) :: a(3, 3), b(2), stack(3, 3, 2), scalar

        a = 1
        b = 1
        stack = 1
        scalar = 1
        call tileinv_invert(a(:, :2), info)
        call expect_error(TILEINV_BAD_INPUT, "a(3, 2)")
        call tileinv_invert(b(:1), info)
        call expect_error(TILEINV_BAD_INPUT, "a(1)")
        call tileinv_invert(scalar, info)
        call expect_error(TILEINV_BAD_INPUT, "a()")
        call tileinv_invert(a(:0, :0), info)
        call expect("an empty matrix", TILEINV_BAD_INPUT, tileinv_message() /= "")
        call tileinv_solve(a, b, info)
        call expect_error(TILEINV_BAD_INPUT, "a(3, 3), b(2)")
        call tileinv_solve(a, stack, info)
        call expect_error(TILEINV_BAD_INPUT, "b(3, 3, 2)")
        call tileinv_multiply(matrix, x, a, info)
        call expect_error(TILEINV_BAD_INPUT, "b(3, 2), c(3, 3)")

        ! The library's messages take over from the module's, and a success clears both.
        call tileinv_invert(a, info)
        call expect_error(TILEINV_SINGULAR, "singular")
        call tileinv_invert_file("absent.h5  ", "x.h5", info)
        call expect_error(TILEINV_BAD_INPUT, "absent.h5")
        stack(:, :, 1) = matrix
        call tileinv_invert(stack, info)
        call expect("a singular member", TILEINV_SINGULAR, all(small(stack(:, :, 1) - inverse)))
        a = matrix
        call tileinv_invert(a, info)
        call expect("no message", TILEINV_OK, len(tileinv_message()) == 0)
    end subroutine
end program
