for (const stepper of document.querySelectorAll(".stepper")) {
  const slider = stepper.querySelector("input"), frames = [...stepper.querySelectorAll(".frame")];
  const show = () => {
    frames.forEach((frame, place) => { frame.hidden = place !== slider.valueAsNumber; });
    slider.setAttribute("aria-valuetext", frames[slider.valueAsNumber].querySelector("p").textContent);
  };
  slider.addEventListener("input", show);
  slider.parentElement.hidden = frames.length < 2;
  show();
}
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  unfolded.forEach((fold) => { fold.open = true; });
});
addEventListener("afterprint", () => unfolded.forEach((fold) => { fold.open = false; }));
