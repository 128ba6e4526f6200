import java.util.Arrays;

/** Scales a vector with cuBLAS, through JNI. */
public final class Gpu {
    static {
        System.loadLibrary("gpu");
    }

    private static native void scale(float[] values, float factor);

    public static void main(String[] arguments) {
        float[] values = {1, 2, 3};
        scale(values, 10);
        System.out.println(Arrays.toString(values));
    }
}
