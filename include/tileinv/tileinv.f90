! The Fortran API, in Fortran 2018. Compile this file with your program, and link with -ltileinv.
! docs/api.md is its manual.
module tileinv
    use, intrinsic :: iso_c_binding
    implicit none
    private

    public :: tileinv_invert, tileinv_invert_into, tileinv_solve, tileinv_multiply, tileinv_invert_file
    public :: tileinv_logdet, tileinv_cholesky, tileinv_factor, tileinv_save, tileinv_load, tileinv_free
    public :: tileinv_start, tileinv_stop, tileinv_message

    ! The values of `info`. They are the command's exit statuses.
    integer, parameter, public :: TILEINV_OK = 0, TILEINV_INTERNAL = 1, TILEINV_BAD_INPUT = 2, &
                                  TILEINV_SINGULAR = 3, TILEINV_NO_RESOURCES = 4, TILEINV_STOPPED = 75

    integer, parameter, public :: TILEINV_AUTO = 0, TILEINV_GENERAL = 1, TILEINV_POSITIVE_DEFINITE = 2
    integer, parameter, public :: TILEINV_SYMMETRIC = 3
    integer, parameter, public :: TILEINV_WHOLE = 0, TILEINV_UPPER = 1, TILEINV_LOWER = 2
    integer, parameter, public :: TILEINV_NO_GPUS = -1, TILEINV_NO_CPU_SHARE = -1
    integer, parameter, public :: TILEINV_GEMM_NATIVE = 1, TILEINV_GEMM_INT8 = 2
    integer, parameter, public :: TILEINV_OUTPUT_FLOAT32 = 1, TILEINV_OUTPUT_FLOAT64 = 2, &
                                  TILEINV_OUTPUT_COMPLEX64 = 3, TILEINV_OUTPUT_COMPLEX128 = 4
    integer, parameter, public :: TILEINV_FILE_COLUMN_MAJOR = 1, TILEINV_FILE_ROW_MAJOR = 2

    integer(c_int), parameter :: FLOAT32 = 0, FLOAT64 = 1, COMPLEX64 = 2, COMPLEX128 = 3, COLUMN_MAJOR = 0

    ! These two mirror the structs in tileinv.h.
    type, bind(c), public :: tileinv_options
        integer(c_int64_t) :: gpu_memory = 0, host_memory = 0, tile_width = 0
        integer(c_int32_t) :: gpus = 0, cpus = 0, structure = TILEINV_AUTO, triangle = TILEINV_WHOLE
        integer(c_int32_t) :: single_precision = 0, force = 0, checkpoint = 0, overwrite = 0
        complex(c_double_complex) :: shift = 0
        type(c_ptr) :: shift_vector = c_null_ptr ! c_loc of n real(c_double) numbers, or complex ones
        type(c_ptr) :: scratch = c_null_ptr      ! c_loc of a string that ends in c_null_char
        type(c_ptr) :: trace = c_null_ptr        ! likewise
        real(c_double) :: cpu_share = 0
        integer(c_int32_t) :: complex_shift_vector = 0, gemm = 0, output_type = 0, file_layout = 0
        integer(c_int32_t) :: complex_axis = 0, compress = 0, unwritten_zeros = 0, reserved_flag = 0
        type(c_funptr) :: progress = c_null_funptr, notice = c_null_funptr ! c_funloc of bind(c) procedures
        type(c_ptr) :: context = c_null_ptr
        real(c_double) :: scale = 0
        type(c_ptr) :: subset = c_null_ptr ! c_loc of integer(c_int64_t) indices, which count from 0
        integer(c_int64_t) :: subset_count = 0
        type(c_ptr) :: only_rows = c_null_ptr
        integer(c_int64_t) :: only_rows_count = 0
        type(c_ptr) :: only_columns = c_null_ptr
        integer(c_int64_t) :: only_columns_count = 0
        integer(c_int32_t) :: diagonal = 0, overwrite_a = 0, raw_type = 0, append = 0
        type(c_ptr) :: stream = c_null_ptr
        integer(c_int64_t) :: reserved(34) = 0
    end type

    type, bind(c), public :: tileinv_report
        real(c_double) :: residual = 0, condition = 0, log_abs_determinant = 0
        complex(c_double_complex) :: determinant_sign = 0
        real(c_double) :: seconds = 0
        integer(c_int32_t) :: structure = TILEINV_AUTO, passed = 0, gpus = 0, reserved_flag = 0
        real(c_double) :: error = 0
        integer(c_int64_t) :: reserved(23) = 0
    end type

    ! A factored matrix, which answers without A. Give it to tileinv_free in the end; copies share the one.
    type, public :: tileinv_factors
        type(c_ptr), private :: handle = c_null_ptr
    end type

    ! Inverts a(n, n), or each matrix of a(n, n, count), in place.
    interface tileinv_invert
        module procedure invert_s, invert_d, invert_c, invert_z
    end interface

    ! Writes the inverse of a(n, n), or of its factors, to x: all of it, or the part that the options ask for.
    interface tileinv_invert_into
        module procedure invert_into_s, invert_into_d, invert_into_c, invert_into_z
        module procedure invert_kept_s, invert_kept_d, invert_kept_c, invert_kept_z
    end interface

    ! Overwrites b, a vector or a matrix, with the solution of A X = B. A may be its factors, or a stack.
    interface tileinv_solve
        module procedure solve_s, solve_d, solve_c, solve_z
        module procedure solve_kept_s, solve_kept_d, solve_kept_c, solve_kept_z
    end interface

    ! Keeps the factors of a(n, n).
    interface tileinv_factor
        module procedure factor_s, factor_d, factor_c, factor_z
    end interface

    ! The report has the determinant of a(n, n).
    interface tileinv_logdet
        module procedure logdet_s, logdet_d, logdet_c, logdet_z
    end interface

    ! The lower triangular l(n, n) with L L^H = A.
    interface tileinv_cholesky
        module procedure cholesky_s, cholesky_d, cholesky_c, cholesky_z
    end interface

    ! c = matmul(a, b), where b and c are vectors or matrices.
    interface tileinv_multiply
        module procedure multiply_s, multiply_d, multiply_c, multiply_z
    end interface

    interface
        integer(c_int) function c_invert(scalar, layout, n, a, lda, options, report) &
            bind(c, name="tileinv_invert")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: n, lda
            type(c_ptr), value :: a
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_invert_into(scalar, layout, n, a, lda, x, ldx, options, report) &
            bind(c, name="tileinv_invert_into")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: n, lda, ldx
            type(c_ptr), value :: a, x
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_invert_batch(scalar, layout, n, a, lda, count, stride, options, report) &
            bind(c, name="tileinv_invert_batch")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: n, lda, count, stride
            type(c_ptr), value :: a
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_solve(scalar, layout, n, columns, a, lda, b, ldb, options, report) &
            bind(c, name="tileinv_solve")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: n, columns, lda, ldb
            type(c_ptr), value :: a, b
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_solve_batch(scalar, layout, n, columns, a, lda, b, ldb, count, stride_a, &
                                              stride_b, options, report) &
            bind(c, name="tileinv_solve_batch")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: n, columns, lda, ldb, count, stride_a, stride_b
            type(c_ptr), value :: a, b
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_logdet(scalar, layout, n, a, lda, options, report) &
            bind(c, name="tileinv_logdet")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: n, lda
            type(c_ptr), value :: a
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_cholesky(scalar, layout, n, a, lda, l, ldl, options, report) &
            bind(c, name="tileinv_cholesky")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: n, lda, ldl
            type(c_ptr), value :: a, l
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_factor(scalar, layout, n, a, lda, factors, options, report) &
            bind(c, name="tileinv_factor")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: n, lda
            type(c_ptr), value :: a
            type(c_ptr), intent(out) :: factors
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_factors_solve(factors, scalar, layout, columns, b, ldb, options, report) &
            bind(c, name="tileinv_factors_solve")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: columns, ldb
            type(c_ptr), value :: factors, b
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_factors_invert(factors, scalar, layout, x, ldx, options, report) &
            bind(c, name="tileinv_factors_invert")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: ldx
            type(c_ptr), value :: factors, x
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_factors_save(factors, file, options) &
            bind(c, name="tileinv_factors_save")
            import
            type(c_ptr), value :: factors
            character(kind=c_char), intent(in) :: file(*)
            type(tileinv_options), intent(in), optional :: options
        end function

        integer(c_int) function c_factors_load(file, factors, options, report) &
            bind(c, name="tileinv_factors_load")
            import
            character(kind=c_char), intent(in) :: file(*)
            type(c_ptr), intent(out) :: factors
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int64_t) function c_factors_size(factors) bind(c, name="tileinv_factors_size")
            import
            type(c_ptr), value :: factors
        end function

        subroutine c_factors_free(factors) bind(c, name="tileinv_factors_free")
            import
            type(c_ptr), value :: factors
        end subroutine

        integer(c_int) function c_multiply(scalar, layout, m, n, k, a, lda, b, ldb, c, ldc, options, report) &
            bind(c, name="tileinv_multiply")
            import
            integer(c_int), value :: scalar, layout
            integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
            type(c_ptr), value :: a, b, c
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_invert_file(a, x, options, report) bind(c, name="tileinv_invert_file")
            import
            character(kind=c_char), intent(in) :: a(*), x(*)
            type(tileinv_options), intent(in), optional :: options
            type(tileinv_report), intent(inout), optional :: report
        end function

        integer(c_int) function c_start(options) bind(c, name="tileinv_start")
            import
            type(tileinv_options), intent(in), optional :: options
        end function

        integer(c_int) function c_stop() bind(c, name="tileinv_stop")
            import
        end function

        type(c_ptr) function c_message() bind(c, name="tileinv_message")
            import
        end function

        integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
            import
            type(c_ptr), value :: text
        end function
    end interface

    ! Why the last call never reached the library, which does not see shapes. Blank if it did.
    character(400) :: refusal = ""
    !$omp threadprivate(refusal)

contains

    ! The error of the last call, or its warnings, or "".
    function tileinv_message() result(message)
        character(:), allocatable :: message
        character(kind=c_char), pointer :: letters(:)

        message = trim(refusal)
        if (message /= "") return
        call c_f_pointer(c_message(), letters, [c_strlen(c_message())])
        message = transfer(letters, repeat(" ", size(letters)))
    end function

    subroutine tileinv_invert_file(a, x, info, options, report)
        character(*), intent(in) :: a, x
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report

        refusal = ""
        info = c_invert_file(trim(a)//c_null_char, trim(x)//c_null_char, options, report)
    end subroutine

    subroutine tileinv_save(factors, file, info, options)
        type(tileinv_factors), intent(in) :: factors
        character(*), intent(in) :: file
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options

        refusal = ""
        info = c_factors_save(factors%handle, trim(file)//c_null_char, options)
    end subroutine

    subroutine tileinv_load(file, factors, info, options, report)
        character(*), intent(in) :: file
        type(tileinv_factors), intent(inout) :: factors
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report

        refusal = ""
        call tileinv_free(factors)
        info = c_factors_load(trim(file)//c_null_char, factors%handle, options, report)
    end subroutine

    subroutine tileinv_free(factors)
        type(tileinv_factors), intent(inout) :: factors

        call c_factors_free(factors%handle)
        factors%handle = c_null_ptr
    end subroutine

    ! Between these two calls the workers stay started.
    subroutine tileinv_start(info, options)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options

        refusal = ""
        info = c_start(options)
    end subroutine

    subroutine tileinv_stop(info)
        integer, intent(out) :: info

        refusal = ""
        info = c_stop()
    end subroutine

    subroutine invert(scalar, a, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(*), intent(inout), target :: a(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: n

        n = extent(a, 1)
        info = require(any(rank(a) == [2, 3]) .and. extent(a, 2) == n, "a(n, n) or a(n, n, count)", a)
        if (info /= TILEINV_OK) return
        if (rank(a) == 2) then
            info = c_invert(scalar, COLUMN_MAJOR, n, address(a), n, options, report)
        else
            info = c_invert_batch(scalar, COLUMN_MAJOR, n, address(a), n, extent(a, 3), n*n, options, report)
        end if
    end subroutine

    subroutine invert_into(scalar, a, x, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(*), target :: a(..)
        type(*), intent(inout), target :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: n

        n = extent(a, 1)
        info = require(fits(a, n, n) .and. fits_part(x, order(n, options), options), &
                       "a(n, n), and b(n, n) or the part that is asked for", a, x)
        if (info /= TILEINV_OK) return
        info = c_invert_into(scalar, COLUMN_MAJOR, n, address(a), n, address(x), extent(x, 1), options, report)
    end subroutine

    subroutine invert_kept(scalar, factors, x, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(tileinv_factors), intent(in) :: factors
        type(*), intent(inout), target :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: n

        n = c_factors_size(factors%handle)
        info = require(n == 0 .or. fits_part(x, n, options), "a(n, n) or the part that is asked for", x)
        if (info /= TILEINV_OK) return
        info = c_factors_invert(factors%handle, scalar, COLUMN_MAJOR, address(x), extent(x, 1), options, report)
    end subroutine

    subroutine solve(scalar, a, b, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(*), target :: a(..)
        type(*), intent(inout), target :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: n, k, count

        n = extent(a, 1)
        if (rank(a) == 3) then
            k = merge(extent(b, 2), 1_c_int64_t, rank(b) == 3)
            count = extent(a, 3)
            info = require(extent(a, 2) == n .and. any(rank(b) == [2, 3]) .and. extent(b, 1) == n .and. &
                           extent(b, max(rank(b), 1)) == count, &
                           "a(n, n, count), and b(n, count) or b(n, columns, count)", a, b)
            if (info /= TILEINV_OK) return
            info = c_solve_batch(scalar, COLUMN_MAJOR, n, k, address(a), n, address(b), n, count, n*n, n*k, &
                                 options, report)
            return
        end if
        info = require(fits(a, n, n) .and. fits(b, order(n, options), extent(b, 2)), &
                       "a(n, n), and b(n) or b(n, columns)", a, b)
        if (info /= TILEINV_OK) return
        info = c_solve(scalar, COLUMN_MAJOR, n, extent(b, 2), address(a), n, address(b), extent(b, 1), options, report)
    end subroutine

    subroutine solve_kept(scalar, factors, b, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(tileinv_factors), intent(in) :: factors
        type(*), intent(inout), target :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: n

        n = c_factors_size(factors%handle)
        info = require(n == 0 .or. fits(b, n, extent(b, 2)), "a(n) or a(n, columns) for factors of n rows", b)
        if (info /= TILEINV_OK) return
        info = c_factors_solve(factors%handle, scalar, COLUMN_MAJOR, extent(b, 2), address(b), n, options, report)
    end subroutine

    subroutine factor(scalar, a, factors, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(*), intent(in), target :: a(..)
        type(tileinv_factors), intent(inout) :: factors
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: n
        type(tileinv_options) :: own

        n = extent(a, 1)
        info = require(fits(a, n, n), "a(n, n)", a)
        if (info /= TILEINV_OK) return
        if (present(options)) own = options
        own%overwrite_a = 0 ! `a` may be the compiler's copy, which the factors would outlive
        call tileinv_free(factors)
        info = c_factor(scalar, COLUMN_MAJOR, n, address(a), n, factors%handle, own, report)
    end subroutine

    subroutine logdet(scalar, a, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(*), target :: a(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: n

        n = extent(a, 1)
        info = require(fits(a, n, n), "a(n, n)", a)
        if (info /= TILEINV_OK) return
        info = c_logdet(scalar, COLUMN_MAJOR, n, address(a), n, options, report)
    end subroutine

    subroutine cholesky(scalar, a, l, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(*), target :: a(..)
        type(*), intent(inout), target :: l(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: n, m

        n = extent(a, 1)
        m = order(n, options)
        info = require(fits(a, n, n) .and. fits(l, m, m), "a(n, n) and b(n, n)", a, l)
        if (info /= TILEINV_OK) return
        info = c_cholesky(scalar, COLUMN_MAJOR, n, address(a), n, address(l), m, options, report)
    end subroutine

    subroutine multiply(scalar, a, b, c, info, options, report)
        integer(c_int), intent(in) :: scalar
        type(*), intent(in), target :: a(..), b(..)
        type(*), intent(inout), target :: c(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        integer(c_int64_t) :: m, n, k

        m = extent(a, 1)
        k = extent(a, 2)
        n = extent(b, 2)
        info = require(fits(b, order(k, options), n) .and. fits(c, order(m, options), n), &
                       "a(m, k), b(k, n) and c(m, n)", a, b, c)
        if (info /= TILEINV_OK) return
        info = c_multiply(scalar, COLUMN_MAJOR, m, n, k, address(a), m, address(b), extent(b, 1), &
                          address(c), extent(c, 1), options, report)
    end subroutine

    ! A vector counts as one column.
    integer(c_int64_t) function extent(a, axis)
        type(*), intent(in) :: a(..)
        integer, intent(in) :: axis

        extent = 1
        if (axis <= rank(a)) extent = size(a, axis, c_int64_t)
    end function

    logical function fits(a, rows, columns)
        type(*), intent(in) :: a(..)
        integer(c_int64_t), intent(in) :: rows, columns

        fits = any(rank(a) == [1, 2]) .and. extent(a, 1) == rows .and. extent(a, 2) == columns
    end function

    ! The rows of the matrix that the options make of one with n.
    integer(c_int64_t) function order(n, options)
        integer(c_int64_t), intent(in) :: n
        type(tileinv_options), intent(in), optional :: options

        order = n
        if (present(options)) order = merge(options%subset_count, n, c_associated(options%subset))
    end function

    logical function fits_part(x, n, options)
        type(*), intent(in) :: x(..)
        integer(c_int64_t), intent(in) :: n
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_options) :: own
        integer(c_int64_t) :: columns

        if (present(options)) own = options
        columns = merge(own%only_columns_count, n, c_associated(own%only_columns))
        fits_part = fits(x, merge(own%only_rows_count, n, c_associated(own%only_rows)), &
                         merge(1_c_int64_t, columns, own%diagonal /= 0))
    end function

    ! c_loc may not be given an empty array.
    type(c_ptr) function address(a)
        type(*), intent(in), target :: a(..)

        address = c_null_ptr
        if (size(a, kind=c_int64_t) > 0) address = c_loc(a)
    end function

    integer function require(conforming, expected, a, b, c) result(info)
        logical, intent(in) :: conforming
        character(*), intent(in) :: expected
        type(*), intent(in) :: a(..)
        type(*), intent(in), optional :: b(..), c(..)

        refusal = ""
        info = merge(TILEINV_OK, TILEINV_BAD_INPUT, conforming)
        if (conforming) return
        refusal = "the shapes must be "//expected//", but the call has a"//shape_text(a)
        if (present(b)) refusal = trim(refusal)//", b"//shape_text(b)
        if (present(c)) refusal = trim(refusal)//", c"//shape_text(c)
    end function

    function shape_text(a) result(text)
        type(*), intent(in) :: a(..)
        character(:), allocatable :: text
        character(len(refusal)) :: extents
        integer :: axis

        write (extents, '(*(i0, :, ", "))') (extent(a, axis), axis=1, rank(a))
        text = "("//trim(extents)//")"
    end function

    ! The rest only names each type. `contiguous` makes the compiler copy a strided section in and out.
    ! An `a` without an intent is written only under overwrite_a.

    subroutine invert_s(a, info, options, report)
        real(c_float), intent(inout), contiguous :: a(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert(FLOAT32, a, info, options, report)
    end subroutine

    subroutine invert_d(a, info, options, report)
        real(c_double), intent(inout), contiguous :: a(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert(FLOAT64, a, info, options, report)
    end subroutine

    subroutine invert_c(a, info, options, report)
        complex(c_float_complex), intent(inout), contiguous :: a(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert(COMPLEX64, a, info, options, report)
    end subroutine

    subroutine invert_z(a, info, options, report)
        complex(c_double_complex), intent(inout), contiguous :: a(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert(COMPLEX128, a, info, options, report)
    end subroutine

    subroutine invert_into_s(a, x, info, options, report)
        real(c_float), contiguous :: a(:, :)
        real(c_float), intent(inout), contiguous :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert_into(FLOAT32, a, x, info, options, report)
    end subroutine

    subroutine invert_into_d(a, x, info, options, report)
        real(c_double), contiguous :: a(:, :)
        real(c_double), intent(inout), contiguous :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert_into(FLOAT64, a, x, info, options, report)
    end subroutine

    subroutine invert_into_c(a, x, info, options, report)
        complex(c_float_complex), contiguous :: a(:, :)
        complex(c_float_complex), intent(inout), contiguous :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert_into(COMPLEX64, a, x, info, options, report)
    end subroutine

    subroutine invert_into_z(a, x, info, options, report)
        complex(c_double_complex), contiguous :: a(:, :)
        complex(c_double_complex), intent(inout), contiguous :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert_into(COMPLEX128, a, x, info, options, report)
    end subroutine

    subroutine solve_s(a, b, info, options, report)
        real(c_float), contiguous :: a(..)
        real(c_float), intent(inout), contiguous :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call solve(FLOAT32, a, b, info, options, report)
    end subroutine

    subroutine solve_d(a, b, info, options, report)
        real(c_double), contiguous :: a(..)
        real(c_double), intent(inout), contiguous :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call solve(FLOAT64, a, b, info, options, report)
    end subroutine

    subroutine solve_c(a, b, info, options, report)
        complex(c_float_complex), contiguous :: a(..)
        complex(c_float_complex), intent(inout), contiguous :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call solve(COMPLEX64, a, b, info, options, report)
    end subroutine

    subroutine solve_z(a, b, info, options, report)
        complex(c_double_complex), contiguous :: a(..)
        complex(c_double_complex), intent(inout), contiguous :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call solve(COMPLEX128, a, b, info, options, report)
    end subroutine

    subroutine multiply_s(a, b, c, info, options, report)
        real(c_float), intent(in), contiguous :: a(:, :), b(..)
        real(c_float), intent(inout), contiguous :: c(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call multiply(FLOAT32, a, b, c, info, options, report)
    end subroutine

    subroutine multiply_d(a, b, c, info, options, report)
        real(c_double), intent(in), contiguous :: a(:, :), b(..)
        real(c_double), intent(inout), contiguous :: c(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call multiply(FLOAT64, a, b, c, info, options, report)
    end subroutine

    subroutine multiply_c(a, b, c, info, options, report)
        complex(c_float_complex), intent(in), contiguous :: a(:, :), b(..)
        complex(c_float_complex), intent(inout), contiguous :: c(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call multiply(COMPLEX64, a, b, c, info, options, report)
    end subroutine

    subroutine multiply_z(a, b, c, info, options, report)
        complex(c_double_complex), intent(in), contiguous :: a(:, :), b(..)
        complex(c_double_complex), intent(inout), contiguous :: c(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call multiply(COMPLEX128, a, b, c, info, options, report)
    end subroutine
    subroutine invert_kept_s(factors, x, info, options, report)
        type(tileinv_factors), intent(in) :: factors
        real(c_float), intent(inout), contiguous :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert_kept(FLOAT32, factors, x, info, options, report)
    end subroutine

    subroutine invert_kept_d(factors, x, info, options, report)
        type(tileinv_factors), intent(in) :: factors
        real(c_double), intent(inout), contiguous :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert_kept(FLOAT64, factors, x, info, options, report)
    end subroutine

    subroutine invert_kept_c(factors, x, info, options, report)
        type(tileinv_factors), intent(in) :: factors
        complex(c_float_complex), intent(inout), contiguous :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert_kept(COMPLEX64, factors, x, info, options, report)
    end subroutine

    subroutine invert_kept_z(factors, x, info, options, report)
        type(tileinv_factors), intent(in) :: factors
        complex(c_double_complex), intent(inout), contiguous :: x(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call invert_kept(COMPLEX128, factors, x, info, options, report)
    end subroutine

    subroutine solve_kept_s(factors, b, info, options, report)
        type(tileinv_factors), intent(in) :: factors
        real(c_float), intent(inout), contiguous :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call solve_kept(FLOAT32, factors, b, info, options, report)
    end subroutine

    subroutine solve_kept_d(factors, b, info, options, report)
        type(tileinv_factors), intent(in) :: factors
        real(c_double), intent(inout), contiguous :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call solve_kept(FLOAT64, factors, b, info, options, report)
    end subroutine

    subroutine solve_kept_c(factors, b, info, options, report)
        type(tileinv_factors), intent(in) :: factors
        complex(c_float_complex), intent(inout), contiguous :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call solve_kept(COMPLEX64, factors, b, info, options, report)
    end subroutine

    subroutine solve_kept_z(factors, b, info, options, report)
        type(tileinv_factors), intent(in) :: factors
        complex(c_double_complex), intent(inout), contiguous :: b(..)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call solve_kept(COMPLEX128, factors, b, info, options, report)
    end subroutine

    subroutine factor_s(a, factors, info, options, report)
        real(c_float), intent(in), contiguous :: a(:, :)
        type(tileinv_factors), intent(inout) :: factors
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call factor(FLOAT32, a, factors, info, options, report)
    end subroutine

    subroutine factor_d(a, factors, info, options, report)
        real(c_double), intent(in), contiguous :: a(:, :)
        type(tileinv_factors), intent(inout) :: factors
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call factor(FLOAT64, a, factors, info, options, report)
    end subroutine

    subroutine factor_c(a, factors, info, options, report)
        complex(c_float_complex), intent(in), contiguous :: a(:, :)
        type(tileinv_factors), intent(inout) :: factors
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call factor(COMPLEX64, a, factors, info, options, report)
    end subroutine

    subroutine factor_z(a, factors, info, options, report)
        complex(c_double_complex), intent(in), contiguous :: a(:, :)
        type(tileinv_factors), intent(inout) :: factors
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call factor(COMPLEX128, a, factors, info, options, report)
    end subroutine

    subroutine logdet_s(a, info, options, report)
        real(c_float), contiguous :: a(:, :)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call logdet(FLOAT32, a, info, options, report)
    end subroutine

    subroutine logdet_d(a, info, options, report)
        real(c_double), contiguous :: a(:, :)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call logdet(FLOAT64, a, info, options, report)
    end subroutine

    subroutine logdet_c(a, info, options, report)
        complex(c_float_complex), contiguous :: a(:, :)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call logdet(COMPLEX64, a, info, options, report)
    end subroutine

    subroutine logdet_z(a, info, options, report)
        complex(c_double_complex), contiguous :: a(:, :)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call logdet(COMPLEX128, a, info, options, report)
    end subroutine

    subroutine cholesky_s(a, l, info, options, report)
        real(c_float), contiguous :: a(:, :)
        real(c_float), intent(inout), contiguous :: l(:, :)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call cholesky(FLOAT32, a, l, info, options, report)
    end subroutine

    subroutine cholesky_d(a, l, info, options, report)
        real(c_double), contiguous :: a(:, :)
        real(c_double), intent(inout), contiguous :: l(:, :)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call cholesky(FLOAT64, a, l, info, options, report)
    end subroutine

    subroutine cholesky_c(a, l, info, options, report)
        complex(c_float_complex), contiguous :: a(:, :)
        complex(c_float_complex), intent(inout), contiguous :: l(:, :)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call cholesky(COMPLEX64, a, l, info, options, report)
    end subroutine

    subroutine cholesky_z(a, l, info, options, report)
        complex(c_double_complex), contiguous :: a(:, :)
        complex(c_double_complex), intent(inout), contiguous :: l(:, :)
        integer, intent(out) :: info
        type(tileinv_options), intent(in), optional :: options
        type(tileinv_report), intent(inout), optional :: report
        call cholesky(COMPLEX128, a, l, info, options, report)
    end subroutine

end module
