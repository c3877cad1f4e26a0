/* Solves a system, then inverts its matrix in place. */
#include <tileinv/tileinv.h>

#include <math.h>
#include <stdio.h>

static int near(const double* values, const double* expected, int count) {
    for (int i = 0; i < count; ++i) {
        if (!(fabs(values[i] - expected[i]) < 1e-11)) {
            fprintf(stderr, "entry %d is %g, not %g\n", i, values[i], expected[i]);
            return 0;
        }
    }
    return 1;
}

int main(void) {
    double a[] = {1, 2, 3, 0, 1, 4, 5, 6, 0};
    double b[] = {14, 14, 17};
    const tileinv_options options = {.structure = TILEINV_GENERAL};
    tileinv_report report;

    int status = tileinv_solve(TILEINV_FLOAT64, TILEINV_ROW_MAJOR, 3, 1, a, 3, b, 1, NULL, NULL);
    if (status == TILEINV_OK) {
        status = tileinv_invert(TILEINV_FLOAT64, TILEINV_ROW_MAJOR, 3, a, 3, &options, &report);
    }
    if (status != TILEINV_OK) {
        fprintf(stderr, "%s\n", tileinv_message());
        return status;
    }
    printf("residual %g, condition %g\n", report.residual, report.condition);

    const double solution[] = {1, 2, 3};
    const double inverse[] = {-24, 18, 5, 20, -15, -4, -5, 4, 1};
    return near(b, solution, 3) && near(a, inverse, 9) ? 0 : 1;
}
