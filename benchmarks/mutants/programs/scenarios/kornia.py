import kornia
import torch

from scenarios import Scenarios, expand, to_device

scenarios = Scenarios(kornia)
call, layer = scenarios.call, scenarios.layer

torch.manual_seed(0)
IMAGE, OTHER, GRAY = torch.rand(2, 3, 16, 16), torch.rand(2, 3, 16, 16), torch.rand(2, 1, 16, 16)
LARGE, PATCHES, VOLUME = torch.rand(1, 1, 64, 64), torch.rand(3, 1, 32, 32), torch.rand(2, 1, 6, 8, 8)
LABELS = torch.randint(3, (2, 16, 16))
POINTS, MATCHES, POINTS_3D = torch.rand(2, 12, 2) * 15, torch.rand(2, 12, 2) * 15, torch.rand(2, 12, 3) + 1
CAMERA = torch.tensor([[10.0, 0, 8], [0, 10, 8], [0, 0, 1]]).repeat(2, 1, 1)
WARP = torch.eye(3) + torch.rand(2, 3, 3) / 50
POSE = torch.eye(4).repeat(2, 1, 1)
PAIR, VECTORS, QUATERNIONS = torch.rand(2) + 0.5, torch.rand(2, 3), torch.rand(2, 4)
BOXES = torch.tensor([[1.0, 1], [9, 1], [9, 9], [1, 9]]).repeat(2, 1, 1)
FRAMES = torch.tensor([[6.0, 0, 30], [0, 6, 30]]) + torch.rand(1, 8, 2, 3)
DESCRIPTORS = torch.rand(8, 16), torch.rand(8, 16)

call("color: rgb_to_grayscale rgb_to_hls hls_to_rgb rgb_to_hsv hsv_to_rgb rgb_to_lab lab_to_rgb", IMAGE)
call("color: rgb_to_luv luv_to_rgb rgb_to_xyz xyz_to_rgb rgb_to_ycbcr ycbcr_to_rgb rgb_to_yuv sepia", IMAGE)
call("color.rgb_to_rgba", IMAGE, 0.5)

call("filters: sobel spatial_gradient canny otsu_threshold", IMAGE)
call("filters: box_blur median_blur laplacian blur_pool2d max_blur_pool2d edge_aware_blur_pool2d", IMAGE, 3)
call("filters: gaussian_blur2d unsharp_mask", IMAGE, (3, 3), (1.0, 1.5))
call("filters.gaussian_blur2d", IMAGE, (3, 3), (1.0, 1.5), separable=False)
call("filters.spatial_gradient", IMAGE, order=2)
call("filters.spatial_gradient3d", VOLUME, order=2)
call("filters.bilateral_blur", IMAGE, (3, 3), 0.1, (1.5, 1.5))
call("filters.guided_blur", IMAGE, OTHER, 3, 0.1)
call("filters.motion_blur", IMAGE, 3, PAIR, PAIR / 2)
call("filters.motion_blur3d", VOLUME, 3, VECTORS, PAIR / 2)
call("filters.in_range", IMAGE, (0.2, 0.3, 0.4), (0.8, 0.9, 1.0))
call("filters: gaussian get_gaussian_erf_kernel1d get_gaussian_discrete_kernel1d", 5, PAIR[:, None])
call("morphology: dilation erosion opening gradient top_hat", IMAGE, torch.ones(3, 3))
call("morphology.dilation", IMAGE, torch.ones(3, 3), engine="convolution")

for amount in 0.4, PAIR / 2:
    call("enhance: adjust_brightness adjust_contrast adjust_gamma adjust_hue sharpness", IMAGE, amount)
call("enhance: adjust_saturation adjust_saturation_with_gray_subtraction solarize", IMAGE, 0.4)
call("enhance: adjust_brightness_accumulative adjust_contrast_with_mean_subtraction", IMAGE, 0.4)
call("enhance: equalize invert normalize_min_max image_histogram2d zca_whiten", IMAGE)
call("enhance.equalize3d", VOLUME)
call("enhance.posterize", IMAGE, 3)
call("enhance.equalize_clahe", IMAGE, 2.0, (2, 2))
call("enhance.equalize_clahe", IMAGE, 2.0, (2, 2), slow_and_differentiable=True)
call("enhance: normalize denormalize", IMAGE, 0.5, 0.2)
call("enhance.jpeg_codec_differentiable", IMAGE, PAIR * 50)
call("enhance.threshold", IMAGE, 0.5)

call("losses: dice_loss lovasz_softmax_loss", IMAGE, LABELS)
call("losses.focal_loss", IMAGE, LABELS, 0.5)
call("losses.tversky_loss", IMAGE, LABELS, 0.5, 0.5)
call("losses.binary_focal_loss_with_logits", IMAGE, OTHER)
call("losses.ssim_loss", IMAGE, OTHER, 5)
call("losses.ssim3d_loss", VOLUME, VOLUME / 2, 3)
call("losses.mutual_information_loss", IMAGE.flatten(1), OTHER.flatten(1))
layer("losses.HausdorffERLoss", [IMAGE, LABELS[:, None]], k=2)
call("metrics: confusion_matrix mean_iou", LABELS, LABELS.flip(0), 3)
call("contrib: distance_transform connected_components", GRAY.round())
call("contrib.histogram_matching", IMAGE, OTHER)
call("contrib.combine_tensor_patches", torch.rand(1, 4, 1, 2, 2), 4, 2, 2)
call("image.draw_rectangle", IMAGE, torch.tensor([[[1.0, 1, 6, 6]], [[2, 2, 8, 8]]]))
call("image.draw_line", IMAGE[0], torch.tensor([1, 2]), torch.tensor([9, 7]), VECTORS[0])
call("image.draw_convex_polygon", IMAGE, BOXES, VECTORS)

call("geometry: rotate scale", IMAGE, PAIR)
call("geometry: translate shear", IMAGE, VECTORS[:, :2])
call("geometry: pyrdown pyrup spatial_soft_argmax2d spatial_expectation2d", IMAGE)
call("geometry: conv_soft_argmax2d", GRAY)
call("geometry: conv_soft_argmax3d conv_quad_interp3d iterative_quad_interp3d", VOLUME)
call("geometry.nms2d", GRAY, (3, 3))
call("geometry.nms3d", VOLUME, (3, 3, 3))
call("geometry.render_gaussian2d", POINTS, MATCHES, (8, 8))
call("geometry: warp_perspective homography_warp", IMAGE, WARP, (12, 12))
call("geometry.warp_perspective", IMAGE, WARP, (12, 12), padding_mode="fill", fill_value=VECTORS[0])
call("geometry.warp_affine", IMAGE, WARP[:, :2], (12, 12))
call("geometry.warp_affine3d", VOLUME, POSE[:, :3], (4, 4, 4))
call("geometry.rotate3d", VOLUME, PAIR, PAIR, PAIR)
call("geometry.center_crop", IMAGE, (8, 8))
call("geometry.center_crop3d", VOLUME, (4, 4, 4))
call("geometry.crop_and_resize", IMAGE, BOXES, (6, 6))
call("geometry.elastic_transform2d", IMAGE, OTHER[:, :2], (5, 5), (2.0, 2.0))
call("geometry.get_perspective_transform", BOXES, BOXES * 1.5)
call("geometry: get_tps_transform find_fundamental find_homography_dlt find_essential", POINTS, MATCHES)
call("geometry.find_fundamental", POINTS[:, :7], MATCHES[:, :7], method="7POINT")
call("geometry.find_homography_dlt", POINTS, MATCHES, solver="svd")
call("geometry: symmetric_transfer_error sampson_epipolar_distance", POINTS, MATCHES, WARP)
call("geometry: decompose_essential_matrix motion_from_essential projections_from_fundamental", WARP)
call("geometry.motion_from_essential_choose_solution", WARP, CAMERA, CAMERA, POINTS, MATCHES)
call("geometry.solve_pnp_dlt", POINTS_3D, POINTS, CAMERA)
call("geometry: axis_angle_to_rotation_matrix axis_angle_to_quaternion quaternion_log_to_exp", VECTORS)
call("geometry: quaternion_to_rotation_matrix quaternion_to_axis_angle solvers.solve_cubic", QUATERNIONS)
call("geometry.solvers.solve_quadratic", VECTORS)
call("geometry.solvers.solve_quartic", torch.rand(2, 5))
call("geometry: rotation_matrix_to_quaternion rotation_matrix_to_axis_angle", WARP)
call("geometry: normalize_homography denormalize_homography", WARP, (8, 8), (12, 12))
call("geometry: normalize_pixel_coordinates denormalize_pixel_coordinates", POINTS, 16, 16)
call("geometry: normalize_pixel_coordinates3d denormalize_pixel_coordinates3d", POINTS_3D, 8, 16, 16)
call("geometry: camtoworld_graphics_to_vision_4x4 camtoworld_vision_to_graphics_4x4", POSE)
call("geometry.ARKitQTVecs_to_ColmapQTVecs", QUATERNIONS, VECTORS[..., None])
call("geometry: depth_to_3d depth_to_normals", GRAY, CAMERA)
call("geometry.depth_to_3d_v2", GRAY[:, 0], CAMERA)
call("geometry.warp_frame_depth", IMAGE, GRAY, POSE, CAMERA)
call("geometry: distort_points undistort_points", POINTS, CAMERA, torch.rand(2, 14) / 100)
call("geometry.undistort_image", IMAGE, CAMERA, QUATERNIONS / 100)
call("geometry.bbox_to_mask", BOXES, 16, 16)
call("geometry.bbox_generator", PAIR, PAIR, PAIR * 4, PAIR * 4)
call("geometry.bbox_generator3d", PAIR, PAIR, PAIR, PAIR * 4, PAIR * 4, PAIR * 4)
layer("geometry.ScalePyramid", [LARGE])
for model in "homography", "fundamental", "essential":
    layer("geometry.RANSAC", [POINTS[0], POINTS[0] + MATCHES[0] / 99], model, batch_size=8, max_iter=2)

call("feature: harris_response gftt_response hessian_response dog_response_single", GRAY)
call("feature: match_nn match_mnn match_snn match_smnn", *DESCRIPTORS)
call("feature: match_fginn match_adalam", *DESCRIPTORS, FRAMES, FRAMES)
call("feature: make_upright laf_to_boundary_points laf_to_three_points", FRAMES)
call("feature: normalize_laf denormalize_laf laf_is_inside_image", FRAMES, LARGE)
call("feature: extract_patches_simple extract_patches_from_pyramid", LARGE, FRAMES, 8)
call("feature.laf_from_center_scale_ori", POINTS)
call("feature.ellipse_to_laf", torch.rand(1, 4, 5) + torch.tensor([0, 0, 2, 0, 2]))
layer("feature: SIFTDescriptor PatchDominantGradientOrientation PatchAffineShapeEstimator", [PATCHES], 32)
layer("feature.DenseSIFTDescriptor", [GRAY])
layer("feature: LAFOrienter LAFAffineShapeEstimator", [FRAMES, LARGE], 19)
layer("feature: ScaleSpaceDetector SIFTFeature SIFTFeatureScaleSpace", [LARGE], 8)


def augment(names, data, *arguments, **keywords):
    """As the manual advises for speed: the parameters are drawn on the device too."""
    for name in expand(names):

        def scenario(device, name=name):
            module = getattr(kornia.augmentation, name)(*arguments, **{"p": 0.9} | keywords).to(device)
            module.set_rng_device_and_dtype(device, torch.float32)
            result = module(to_device(data, device))
            return result, module.inverse(result) if name.endswith(("Affine", "Crop", "Flip")) else None

        scenarios.add(scenario, f"augmentation.{name}")
        layer(f"augmentation.{name}", [data], *arguments, **{"p": 0.9} | keywords)


augment("RandomHorizontalFlip RandomVerticalFlip RandomPerspective RandomErasing RandomPosterize", IMAGE)
augment("RandomSolarize RandomSharpness RandomEqualize RandomGrayscale RandomGaussianNoise", IMAGE)
augment("RandomElasticTransform RandomThinPlateSpline RandomPlanckianJitter RandomRGBShift", IMAGE)
augment("RandomPlasmaShadow RandomPlasmaBrightness RandomChannelShuffle RandomChannelDropout", IMAGE)
augment("RandomSaltAndPepperNoise RandomGaussianIllumination RandomLinearIllumination RandomSnow", IMAGE)
augment("RandomLinearCornerIllumination RandomJPEG RandomBrightness RandomContrast RandomHue", IMAGE)
augment("RandomMixUpV2 RandomCutMixV2 RandomJigsaw RandomMosaic RandomGamma RandomSaturation", IMAGE)
augment("RandomRain", IMAGE, number_of_drops=(2, 4), drop_height=(2, 4), drop_width=(-2, 2))
augment("RandomCrop RandomResizedCrop CenterCrop Resize", IMAGE, (8, 8), p=1.0)
augment("RandomCrop", IMAGE, (18, 18), padding=2, cropping_mode="resample", p=1.0)
augment("RandomRotation RandomShear", IMAGE, (-9.0, 9.0))
augment("RandomTranslate", IMAGE, (0.1, 0.2), (0.1, 0.2))
augment("RandomAffine", IMAGE, 20.0, (0.1, 0.1), (0.8, 1.2), (-5.0, 5.0))
augment("RandomAffine", IMAGE, 20.0)
augment("ColorJiggle ColorJitter", IMAGE, 0.1, 0.1, 0.1, 0.1)
augment("RandomMotionBlur", IMAGE, 3, 30.0, 0.5)
augment("RandomGaussianBlur", IMAGE, (3, 3), (0.1, 2.0))
augment("RandomHorizontalFlip3D RandomDepthicalFlip3D RandomPerspective3D", VOLUME)
augment("RandomCrop3D CenterCrop3D", VOLUME, (4, 4, 4), p=1.0)
augment("RandomRotation3D RandomAffine3D", VOLUME, (10.0, 10.0, 10.0))
augment("RandomMotionBlur3D", VOLUME, 3, 30.0, 0.5)


@scenarios.add
def sequence_with_masks_boxes_and_keypoints(device):
    steps = kornia.augmentation.RandomAffine(20.0, p=1.0), kornia.augmentation.RandomCrop((12, 12), 1)
    keys = ["input", "mask", "bbox", "keypoints"]
    sequence = kornia.augmentation.AugmentationSequential(*steps, data_keys=keys)
    results = sequence(*to_device((IMAGE, GRAY, BOXES[:, None], POINTS), device))
    return results, sequence.inverse(*results)


@scenarios.add
def boxes(device):
    made = kornia.geometry.boxes.Boxes(to_device(BOXES, device))
    return made.to_tensor("xywh"), made.to_mask(12, 12), made.compute_area()


@scenarios.add
def lie_groups(device):
    groups = kornia.geometry.liegroup
    twist = to_device(torch.cat([VECTORS, VECTORS], 1), device)
    pose, flat = groups.Se3.exp(twist), groups.Se2.exp(twist[:, :3])
    return pose.log(), (pose * pose.inverse()).matrix(), pose.adjoint(), flat.log(), flat.matrix()
