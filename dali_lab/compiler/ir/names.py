"""Hands out the names of variables, and of the keywords that take the user's objects."""

import builtins
import keyword
import re

PYTHON_NAMES = frozenset({*keyword.kwlist, *keyword.softkwlist, *dir(builtins)})

# An export takes an external source by a keyword that is named after its node, with a number
# added if the name is among these. Programs pass those keywords, so this list never changes.
NUMBERED_KEYWORDS = frozenset(
    """
    affine_step all_true angle_in_frame annotations as_batch as_projective as_tensor as_vector ast
    augmentations auto_contrast bad_data batch_size between box_corners box_ellipses box_safe_window
    build cache cache_file call_on_batch call_user change_times channels_last check_argument
    check_boxes check_canvas check_crop check_extent check_image check_index check_object_count
    check_points check_roi check_same_type check_step checked choose_device choose_shard
    choose_split clamp_boxes class_table clip_boxes clip_entry_boxes coco_columns collate collated
    contextmanager crc32c_table crop_step csv ctypes cut_step data dataclass decode_mask decode_text
    detection_pairs determinant device device_id do_not_convert draw_choice draw_flag draw_integer
    draw_normal draw_shape draw_shapes draw_subset draw_uniform emptied enclose encode_boxes
    endless_epochs endless_stream example_of exif_orientation expat explain extent_of feature_text
    feature_values field file_digest file_stamp files_of_split fill_outside find_coco_files
    find_csv_files find_csv_header find_files find_tfrecords find_voc_files find_yolo_settings
    first_true fit_step fits_label flip_step fn fold folders_of_split folding frames_to_masks
    framework fuse glob gpu_count grayscale has_area has_faster_twin hashlib image_header
    image_to_map images import_module in_frame in_sequence inspect io iou_window is_file islice
    itertools jitter join_corners jpeg_header json lab_names labels_by_name labels_by_stem
    large_enough last_batch listed_images load_coco load_plugin_once loader local_device_id
    locate_images loose_name lru_cache make_sample map_to_image mask_of_runs masks_to_frames math
    matrix_of matrix_product matrix_step mean_contrast mirror_order mix_colours mmap move_boxes
    move_keypoints move_matrix move_outlines move_points named_classes namedtuple names_by_id
    newaxis normalize_planes np num_shards num_threads number_rows one_epoch one_of_values only_file
    only_if open_data open_records opened_image operator order_of_pairs os packed_varints
    pad_objects pad_step pad_to_step parse_coco parse_number parse_voc parse_yaml partial
    patch_of_polygons perspective_step pillow_header pipeline pipeline_def plugin_manager png_header
    polygon_switches pool_host_memory posterize process_rank product proto_fields quarter_turn_step
    random_crop_step random_gain random_offset random_resized_crop_step re read_example
    read_label_map read_limited read_lines read_only read_record read_varint read_yolo_settings
    recipe records reduce reformat_boxes region_between relabel release_freed_memory relocate
    required resize_step resize_window resized_extent roll_dice rotate_step rotated_extent
    round_away row_numbers run_on_arrays sample_axes sample_class scale_matrix scale_to_pixels
    scale_window schedule scramble seed shape_parts shard_id shard_order share_of sharpen shear_step
    shift_matrix shift_step shot_factor shuffle signed slice_step solarize source split
    ssd300_anchors stable_hash stacked still_step stretch_step stretch_to_step struct suppress
    survey_tfrecord swapped sys take_rows tap tempfile tensor_converter tfrecord tfrecord_checksum
    tfrecord_index tfrecord_indexes tfrecord_length tfrecord_spans tidy_field tidy_image tidy_record
    time to_device traceback translate_step transpose_step trim_boxes true_rows turn_matrix
    turn_upright twins types unicodedata unpack_runs upright_copy upright_png warnings warp
    warp_antialiased warp_labels warp_region whole_number whole_pixels window_arguments
    window_crop_step window_in window_matrix window_region window_step with_padded_objects
    with_progress with_roi_inside writable_folder write_whole xml_text yolo_images yolo_label_files
    yolo_lines yolo_settings zip_longest zlib zoom_out_step
    """.split()  # noqa: SIM905
)


class Namer:
    """Hands out `stem`, `stem_2` and so on, never one that is `taken`."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = taken
        self._last: dict[str, int] = {}

    def take(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self._last[stem] = self._last.get(stem, 1) + 1
            name = f"{stem}_{self._last[stem]}"
        self.taken.add(name)
        return name


def stem_of(hint: str) -> str:
    stem = re.sub(r"[^a-z0-9]+", "_", hint.lower()).strip("_")[:60] or "value"
    return f"node_{stem}" if stem[0].isdigit() or stem == "l" else stem
