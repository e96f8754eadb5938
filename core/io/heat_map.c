#include "core/io/heat_map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef KPAR_HAS_PNG
#include <png.h>

enum { LEVELS = 255, NOT_A_NUMBER = LEVELS, GREY = 160, MAX_SIDE = 1000000, MAX_PIXELS = 1 << 30 };

static png_byte encode_srgb(double light) {
  light = fmin(fmax(light, 0), 1);
  return (png_byte)lround(255 * (light <= 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055));
}

// From dark violet through blue and green to yellow, as t goes from 0 to 1. Lightness and hue change evenly in Oklab,
// Björn Ottosson's perceptual colour space, whose conversion to sRGB gives the two matrices.
static void colour(double t, png_byte rgb[3]) {
  double lightness = 0.29 + 0.63 * t, chroma = 0.09 + 0.25 * (t - 0.4) * (t - 0.4), hue = (310 - 205 * t) * M_PI / 180;
  double a = chroma * cos(hue), b = chroma * sin(hue);
  double l = pow(lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
  double m = pow(lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
  double s = pow(lightness - 0.0894841775 * a - 1.2914855480 * b, 3);
  rgb[0] = encode_srgb(4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s);
  rgb[1] = encode_srgb(-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s);
  rgb[2] = encode_srgb(-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s);
}

// Halved, so that the difference of two cannot overflow.
static double half_value(const kpar_view *view, const char *data, int64_t i, int64_t j) {
  const char *element = data + (i * view->stride[0] + j * view->stride[1]) * (int64_t)kpar_type_size(view->type);
  return kpar_element_float(view->type, element) / 2;
}

static png_byte level(double value, double min, double max) {
  if (isnan(value)) return NOT_A_NUMBER;
  if (isinf(value)) return value < 0 ? 0 : LEVELS - 1;
  if (value < min || value > max) return value < min ? 0 : LEVELS - 1;
  if (min == max) return LEVELS / 2;
  return (png_byte)lround((value - min) / (max - min) * (LEVELS - 1));
}

static void paint(const kpar_heat_map *map, const char *data, png_byte *pixels) {
  const kpar_view *view = map->view;
  double min = INFINITY, max = -INFINITY;
  for (int64_t i = 0; i < view->extent[0]; i++)
    for (int64_t j = 0; j < view->extent[1]; j++) {
      double value = half_value(view, data, i, j);
      if (isfinite(value) && value < min) min = value;
      if (isfinite(value) && value > max) max = value;
    }
  if (!isnan(map->min)) max = fmax(max, min = map->min / 2);
  if (!isnan(map->max)) min = fmin(min, max = map->max / 2);
  for (int64_t row = 0; row < view->extent[0] * map->scale; row++)
    for (int64_t j = 0; j < view->extent[1]; j++, pixels += map->scale)
      memset(pixels, level(half_value(view, data, row / map->scale, j), min, max), (size_t)map->scale);
}

static bool write_png(FILE *stream, const png_byte *pixels, int64_t height, int64_t width, kpar_error *error) {
  png_byte palette[LEVELS + 1][3];
  for (int n = 0; n < LEVELS; n++) colour(n / (LEVELS - 1.0), palette[n]);
  memset(palette[NOT_A_NUMBER], GREY, 3);
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)width,
                     .height = (png_uint_32)height,
                     .format = PNG_FORMAT_RGB_COLORMAP,
                     .colormap_entries = LEVELS + 1};
  return png_image_write_to_stdio(&image, stream, 0, pixels, 0, palette) || kpar_fail(error, "%s", image.message);
}

bool kpar_heat_map_write(FILE *stream, const char *draft, void *context, kpar_error *error) {
  const kpar_heat_map *map = context;
  const kpar_view *view = map->view;
  (void)draft;
  if (kpar_type_is_complex(view->type))
    return kpar_fail(error, "a picture needs real values, not %s", kpar_type_name(view->type));
  if (view->rank != 2) return kpar_fail(error, "a picture needs a view of rank 2, not %d", view->rank);
  int64_t height = view->extent[0], width = view->extent[1];
  if (height <= MAX_SIDE && width <= MAX_SIDE) height *= map->scale, width *= map->scale;
  if (height < 1 || width < 1 || height > MAX_SIDE || width > MAX_SIDE || height * width > MAX_PIXELS)
    return kpar_fail(error, "a picture has 1 to %d pixels a side and at most %d in all, not %s", MAX_SIDE, MAX_PIXELS,
                     kpar_shape_describe(2, (int64_t[]){height, width}).text);
  void *data;
  if (!kpar_view_acquire(view, NULL, KPAR_READ, &data, error)) return false;
  png_byte *pixels = malloc((size_t)(height * width));
  if (!pixels) return kpar_fail_memory(error);
  paint(map, data, pixels);
  bool written = write_png(stream, pixels, height, width, error);
  free(pixels);
  return written;
}
#else
bool kpar_heat_map_write(FILE *stream, const char *draft, void *context, kpar_error *error) {
  (void)stream, (void)draft, (void)context;
  return kpar_fail(error, "this kparlua was built without libpng, so it writes no PNG files");
}
#endif
