//! Convolutions and their gradients. A filter's axes are the spatial ones, its inputs, then its outputs.

use super::activations::activate;
use super::batch_norm::Normalization;
use super::bias::add_bias;
use super::depthwise::Depthwise;
use super::layout::Layout;
use super::window::Sliding;
use super::{given_dims, given_image_dims};
use crate::hlo::{Convolution, ConvolutionAxes, WindowDim};
use crate::kernels::checks::check_dims;
use crate::kernels::prelude::*;

pub(in crate::kernels) const KERNELS: &[Kernel] = kernels! { cx;
    Conv(input: Real, filter: Real) -> (output: T)
        { explicit_paddings: [0; 0], data_format: "CHANNELS_LAST", dilations: [0; 0], batch_dims: 1 }
        => convolve_batches(cx, input, filter);

    #[dynamic] Conv2D(input: Real, filter: Real) -> (output: T) { explicit_paddings: [0; 0], data_format: "NHWC" }
        => Plan::new(cx, 2, input.dims(), filter.dims())?.forward(input, filter);
    #[dynamic] Conv2DBackpropInput(input_sizes: Int, filter: Real, out_backprop: Real) -> (output: T)
        { explicit_paddings: [0; 0], data_format: "NHWC" }
        => Plan::new(cx, 2, &image_dims(cx, input_sizes, filter, out_backprop)?, filter.dims())?
            .input_gradient(filter, out_backprop);
    #[dynamic] Conv2DBackpropFilter(input: Float, filter_sizes: Int, out_backprop: Float) -> (output: T)
        { explicit_paddings: [0; 0], data_format: "NHWC" }
        => Plan::new(cx, 2, input.dims(), &given_dims(filter_sizes)?)?.filter_gradient(input, out_backprop);

    #[dynamic] Conv3D(input: Float, filter: Float) -> (output: T) { data_format: "NDHWC" }
        => Plan::new(cx, 3, input.dims(), filter.dims())?.forward(input, filter);
    #[dynamic]
    Conv3DBackpropInputV2(input_sizes: Int, filter: Float, out_backprop: Float) -> (output: T) { data_format: "NDHWC" }
        => Plan::new(cx, 3, &given_image_dims(input_sizes)?, filter.dims())?.input_gradient(filter, out_backprop);
    #[dynamic]
    Conv3DBackpropFilterV2(input: Float, filter_sizes: Int, out_backprop: Float) -> (output: T) { data_format: "NDHWC" }
        => Plan::new(cx, 3, input.dims(), &given_dims(filter_sizes)?)?.filter_gradient(input, out_backprop);

    #[dynamic]
    DepthwiseConv2dNative(input: Float, filter: Float) -> (output: T) { explicit_paddings: [0; 0], data_format: "NHWC" }
        => Plan::depthwise(cx, input.dims(), filter.dims())?.forward(input, filter);
    #[dynamic] DepthwiseConv2dNativeBackpropInput(input_sizes: Int, filter: Float, out_backprop: Float) -> (output: T)
        { explicit_paddings: [0; 0], data_format: "NHWC" }
        => Plan::depthwise(cx, &given_image_dims(input_sizes)?, filter.dims())?.input_gradient(filter, out_backprop);
    #[dynamic] DepthwiseConv2dNativeBackpropFilter(input: Float, filter_sizes: Int, out_backprop: Float) -> (output: T)
        { explicit_paddings: [0; 0], data_format: "NHWC" }
        => depthwise_filter_gradient(cx, input, &given_dims(filter_sizes)?, out_backprop);

    #[dynamic]
    _FusedConv2D(input: Float, filter: Float, args: [Any; TArgs], _host_args: [Float; num_host_args]) -> (output: T) {
        num_host_args: 0, explicit_paddings: [0; 0], data_format: "NHWC", filter_format: "HWIO", fused_ops: [""; 0],
        epsilon: 0.0001, leakyrelu_alpha: 0.2,
    } => fused(cx, input, filter, &args);
};

/// The geometry that a convolution shares with its gradients.
struct Plan {
    /// Its output has the convolution's sizes.
    sliding: Sliding,
    /// The filter's sizes. Its inputs are those of one group.
    filter: Dims,
    groups: i64,
}

impl Plan {
    fn new(cx: &OpContext<'_>, spatial: usize, input: &[i64], filter: &[i64]) -> Result<Self> {
        let rank = spatial + 2;
        ensure!(
            input.len() == rank && filter.len() == rank,
            "expected an input and a filter of rank {rank}, got the sizes {input:?} and {filter:?}"
        );
        let layout = Layout::of(cx, rank)?;
        let (channels, inputs, outputs) = (input[layout.feature()], filter[spatial], filter[spatial + 1]);
        let groups = channels.checked_div(inputs).unwrap_or(0);
        ensure!(
            groups > 0 && channels % inputs == 0 && outputs % groups == 0,
            "a filter from {inputs} to {outputs} channels does not split an input of {channels} channels into groups"
        );
        let sizes = layout.arrange(1, &filter[..spatial], 1);
        let strides: Vec<i64> = cx.attr("strides")?;
        let dilations = cx.optional_attr::<Vec<i64>>("dilations")?.filter(|given| !given.is_empty());
        let dilations = dilations.unwrap_or_else(|| vec![1; rank]);
        let mut sliding = Sliding::new(cx, layout, input, [&sizes, &strides, &dilations])?.within_channels()?;
        sliding.output[layout.feature()] = outputs;
        Ok(Self { sliding, filter: filter.into(), groups })
    }

    /// A depthwise convolution has a group for each channel.
    fn depthwise(cx: &OpContext<'_>, input: &[i64], filter: &[i64]) -> Result<Self> {
        let &[height, width, channels, multiplier] = filter else {
            bail!("expected a filter of rank 4, got the sizes {filter:?}");
        };
        let plan = Self::new(cx, 2, input, &[height, width, 1, channels.saturating_mul(multiplier)])?;
        ensure!(plan.groups == channels, "the filter is for {channels} channels, but the input has {}", plan.groups);
        Ok(plan)
    }

    fn unrolled(&self, operands: [Value<'_>; 2]) -> Option<Depthwise> {
        Depthwise::new(&self.sliding, self.groups, &operands)
    }

    fn forward<'b>(&self, input: Value<'b>, filter: Value<'b>) -> Value<'b> {
        if let Some(depthwise) = self.unrolled([input, filter]) {
            return depthwise.forward(input, filter);
        }
        input.convolution(filter.reshape(&self.filter), self.convolution(|axis| self.sliding.window[axis]))
    }

    /// Convolves the gradient with the filter, mirrored and with its inputs and outputs swapped.
    fn input_gradient<'b>(&self, filter: Value<'b>, gradient: Value<'b>) -> Result<Value<'b>> {
        check_dims("a gradient", gradient, &self.sliding.output)?;
        if gradient.count() == 0 {
            return Ok(self.sliding.zero_input_gradient(gradient));
        }
        let axes = self.filter_axes();
        let mut filter = filter.reshape(&self.filter);
        if let Some(depthwise) = self.unrolled([filter, gradient]) {
            return Ok(depthwise.input_gradient(filter.reverse(&axes.spatial), gradient));
        }
        if self.groups > 1 {
            let (window, [inputs, outputs]) = filter.trailing_dims()?;
            let by_group = filter.reshape(&[window, &[inputs, self.groups, outputs / self.groups]].concat());
            let regrouped = [window, &[inputs * self.groups, outputs / self.groups]].concat();
            filter = by_group.move_axis(axes.batch, axes.feature).reshape(&regrouped);
        }
        let mirrored = filter.reverse(&axes.spatial);
        let convolution =
            Convolution { kernel: swapped(axes), ..self.convolution(|axis| self.sliding.transposed(axis)) };
        Ok(gradient.convolution(mirrored, convolution))
    }

    /// Slides the gradient over the input, summing over the batch.
    fn filter_gradient<'b>(&self, input: Value<'b>, gradient: Value<'b>) -> Result<Value<'b>> {
        check_dims("a gradient", gradient, &self.sliding.output)?;
        if gradient.count() == 0 {
            return Ok(gradient.builder().zeros(gradient.element(), &self.filter));
        }
        if let Some(depthwise) = self.unrolled([input, gradient]) {
            return Ok(depthwise.filter_gradient(input, gradient).reshape(&self.filter));
        }
        let window = |axis: usize| {
            let (dim, size, high) = (self.sliding.window[axis], self.sliding.output[axis], self.sliding.overhang(axis));
            WindowDim { size, stride: dim.window_dilation, window_dilation: dim.stride, high, ..dim }
        };
        let images = swapped(self.sliding.layout.convolution_axes());
        let convolution = Convolution {
            input: images.clone(),
            kernel: images,
            output: swapped(self.filter_axes()),
            window: self.sliding.layout.spatial().map(window).collect(),
            feature_group_count: 1,
            batch_group_count: self.groups,
        };
        // XLA's CPU backend takes up to 140 times as long over groups of the batch, unless each has one output.
        let has_wide_groups = self.groups > 1 && self.sliding.output[self.sliding.layout.feature()] > self.groups;
        if has_wide_groups && input.rank() == 4 && self.sliding.is_plain(&[input, gradient]) {
            let by_feature = Convolution { feature_group_count: self.groups, batch_group_count: 1, ..convolution };
            return Ok(self.with_groups_in_batch(input).convolution(gradient, by_feature));
        }
        Ok(input.convolution(gradient, convolution))
    }

    /// A batch of the images for each group in turn, with that group's channels.
    fn with_groups_in_batch<'b>(&self, images: Value<'b>) -> Value<'b> {
        let (feature, mut dims) = (self.sliding.layout.feature(), self.sliding.input.clone());
        dims[feature] /= self.groups;
        let by_group = images.reshape(&[&dims[..feature], &[self.groups], &dims[feature..]].concat());
        dims[0] *= self.groups;
        by_group.move_axis(feature, 0).reshape(&dims)
    }

    /// A convolution from images to images, with the given window on each spatial axis.
    fn convolution(&self, window: impl Fn(usize) -> WindowDim) -> Convolution {
        let layout = self.sliding.layout;
        Convolution {
            input: layout.convolution_axes(),
            kernel: self.filter_axes(),
            output: layout.convolution_axes(),
            window: layout.spatial().map(window).collect(),
            feature_group_count: self.groups,
            batch_group_count: 1,
        }
    }

    fn filter_axes(&self) -> ConvolutionAxes {
        let spatial = self.filter.len() - 2;
        ConvolutionAxes { batch: spatial + 1, feature: spatial, spatial: (0..spatial).collect() }
    }
}

fn swapped(axes: ConvolutionAxes) -> ConvolutionAxes {
    ConvolutionAxes { batch: axes.feature, feature: axes.batch, ..axes }
}

/// The sizes of a 2D convolution's input, of which `sizes` may give just the height and the width.
fn image_dims(cx: &OpContext<'_>, sizes: Value<'_>, filter: Value<'_>, gradient: Value<'_>) -> Result<Dims> {
    let sizes = given_image_dims(sizes)?;
    if sizes.len() != 2 {
        return Ok(sizes.into());
    }
    Ok(Layout::of(cx, 4)?.arrange(gradient.dim(0)?, &sizes, filter.dim(2)?))
}

fn depthwise_filter_gradient<'b>(
    cx: &OpContext<'b>,
    input: Value<'b>,
    filter: &[i64],
    gradient: Value<'b>,
) -> Result<Value<'b>> {
    Ok(Plan::depthwise(cx, input.dims(), filter)?.filter_gradient(input, gradient)?.reshape(filter))
}

/// A convolution over any number of batch axes, which it merges into one.
fn convolve_batches<'b>(cx: &OpContext<'b>, input: Value<'b>, filter: Value<'b>) -> Result<Value<'b>> {
    let batch_rank: i64 = cx.attr("batch_dims")?;
    let split = usize::try_from(batch_rank).ok().and_then(|rank| input.dims().split_at_checked(rank));
    let Some((batch, image)) = split.filter(|(_, image)| image.len() >= 2) else {
        bail!("{} does not hold {batch_rank} batch axes and an image", input.shape());
    };
    let merged = [&[batch.iter().product()], image].concat();
    let plan = Plan::new(cx, image.len() - 1, &merged, filter.dims())?;
    Ok(plan.forward(input.reshape(&merged), filter).reshape(&[batch, &plan.sliding.output[1..]].concat()))
}

/// A convolution, then a bias or a batch normalization, then perhaps an activation.
fn fused<'b>(cx: &OpContext<'b>, input: Value<'b>, filter: Value<'b>, args: &[Value<'b>]) -> Result<Value<'b>> {
    cx.choice("filter_format", &[("HWIO", ())])?;
    let output = Plan::new(cx, 2, input.dims(), filter.dims())?.forward(input, filter);
    let steps: Vec<String> = cx.attr("fused_ops")?;
    let shifted = match (steps.first().map(String::as_str), steps.len(), args) {
        (Some("BiasAdd"), 1 | 2, &[bias]) => add_bias(cx, output, bias)?,
        (Some("FusedBatchNorm"), 1 | 2, &[scale, offset, mean, variance]) => {
            Normalization::new(cx, output)?.apply([scale, offset, mean, variance]).convert(output.element())
        }
        _ => {
            let message = format!("fusing {steps:?} with {} arguments into a convolution is not supported", args.len());
            return Err(Error::unsupported(message));
        }
    };
    steps.get(1).map_or(Ok(shifted), |activation| activate(cx, activation, shifted))
}
