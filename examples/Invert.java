// Calls the C API through JNA:
//     java -cp /usr/share/java/jna.jar -Djna.library.path=PREFIX/lib Invert.java
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.util.Arrays;

public class Invert {
    public interface Tileinv extends Library {
        int OK = 0, SINGULAR = 3, FLOAT64 = 1, ROW_MAJOR = 1;

        int tileinv_invert(int type, int layout, long n, double[] a, long lda, Pointer options, Pointer report);

        String tileinv_message();
    }

    public static void main(String[] arguments) {
        Tileinv tileinv = Native.load("tileinv", Tileinv.class);

        double[] a = {1, 2, 3, 0, 1, 4, 5, 6, 0};
        if (tileinv.tileinv_invert(Tileinv.FLOAT64, Tileinv.ROW_MAJOR, 3, a, 3, null, null) != Tileinv.OK) {
            throw new ArithmeticException(tileinv.tileinv_message());
        }
        System.out.println(Arrays.toString(a));
        double[] expected = {-24, 18, 5, 20, -15, -4, -5, 4, 1};
        for (int i = 0; i < a.length; i++) {
            if (!(Math.abs(a[i] - expected[i]) < 1e-11)) {
                throw new AssertionError("the inverse is wrong");
            }
        }

        double[] singular = {1, 2, 2, 4};
        int status = tileinv.tileinv_invert(Tileinv.FLOAT64, Tileinv.ROW_MAJOR, 2, singular, 2, null, null);
        if (status != Tileinv.SINGULAR) {
            throw new AssertionError("a singular matrix gave status " + status);
        }
        System.out.println("refused, as it should be: " + tileinv.tileinv_message());
    }
}
