# shellcheck shell=bash disable=SC2154 # guest.sh sets $work.
# Sourced by prepare.sh. The node can pull no image, so these are made from this machine's programs. None sets a user.

# link_busybox supplies from BusyBox each program that $root/bin lacks.
link_busybox() {
  chroot "$root" /bin/busybox --install -s /bin
}

fill_pause() {
  gcc -static -Os -s -x c -o "$root/pause" - <<'END'
#include <signal.h>
#include <unistd.h>
int main(void) { signal(SIGCHLD, SIG_IGN); for (;;) pause(); }
END
}

fill_bash() {
  borrow bash bin
}

fill_tools() {
  local program
  for program in bash busybox cat chmod cp dd env git grep head ln ls mkdir mv rm sleep stat tail tar touch; do
    borrow $program bin
  done
  link_busybox
  mkdir -p "$root"/{etc,tmp,var/tmp,usr/share/git-core/templates}
  chmod 1777 "$root"/{tmp,var/tmp}
  ln -s ../bin "$root/usr/bin"
  for program in git-{upload-pack,receive-pack}; do
    ln -s git "$root/bin/$program"
  done
  printf '%s:x:%d:%d::/:/bin/bash\n' root 0 0 user 1000 1000 >"$root/etc/passwd"
  printf '%s:x:%d:\n' root 0 user 1000 >"$root/etc/group"
}

# image NAME COMMAND writes the layer and the configuration of cordon.test/NAME:1, and prints its entry of the manifest.
image() {
  local root=$work/image-$1 layer=$work/images/$1.tar
  mkdir "$root"
  "fill_$1"
  tar -c -f "$layer" -C "$root" --owner 0 --group 0 --mode a+rX .
  cat >"$work/images/$1.json" <<END
{"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": ["$2"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum "$layer" | cut -d ' ' -f 1)"]}}
END
  echo "{\"Config\": \"$1.json\", \"RepoTags\": [\"cordon.test/$1:1\"], \"Layers\": [\"$1.tar\"]}"
}

# pack_images FILE makes an archive like that of `docker save`.
pack_images() {
  mkdir "$work/images"
  {
    echo '['
    image pause /pause
    echo ,
    image bash /bin/bash
    echo ,
    image tools /bin/bash
    echo ']'
  } >"$work/images/manifest.json"
  (cd "$work/images" && tar -c -f "$1" -- *)
}
